package handover

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover/wire"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/restore"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

// errFailed marks a failure that has cost the tenant a pause, and so isn't risked again.
var errFailed = errors.New("the copy failed")

// arrival is one attempt to fetch the data.
type arrival struct {
	Side
	host  cluster.ReplicaHost
	order cluster.MoveOrder
	// pausing is called when the other side has paused its writes.
	pausing func()
}

func (a arrival) try(ctx context.Context) error {
	peer, err := a.Peer(a.order.Peer)
	if err != nil {
		return err
	}
	// An earlier process may have died as it committed, and then its copy is the cluster.
	if name := a.Dir.StagedCopy(); name != "" {
		a.pausing()
		if err := a.commit(ctx, peer, name); !errors.Is(err, errFailed) {
			return err
		}
	}
	id, err := snapshot.ReadIdentity(a.Run)
	if err != nil {
		return err
	} else if id.Recovery.Epoch != a.order.Epoch {
		return errors.New("the identity hasn't come yet")
	}
	keys, err := keysDigest(*id)
	if err != nil {
		return err
	}
	body, err := peer.Open(ctx, http.MethodPost, wire.DatabasePath, url.Values{"move": {a.order.ID}, "keys": {keys}})
	if err != nil {
		return err
	}
	// That ends the pause, unless the copy was committed.
	defer body.Close()
	a.pausing()
	began := time.Now()
	name, err := a.stage(ctx, bufio.NewReader(body), datadir.Manifest{IdentityID: id.ID, Epoch: a.order.Epoch})
	if err != nil {
		return fmt.Errorf("%w: %w", errFailed, err)
	}
	logging.Log().Info("Copied the data", "from", peer.Address, "took", time.Since(began).Round(10*time.Millisecond))
	return a.commit(ctx, peer, name)
}

func (a arrival) stage(ctx context.Context, body *bufio.Reader, manifest datadir.Manifest) (name string, err error) {
	var sent wire.Parcel
	line, err := body.ReadSlice('\n')
	if err := errors.Join(err, json.Unmarshal(line, &sent)); err != nil {
		return "", err
	}
	manifest.KubernetesVersion, manifest.NacelleVersion, manifest.Network = sent.KubernetesVersion, sent.NacelleVersion, sent.Network
	err = restore.Restore{Dir: a.Dir, Progress: io.Discard}.Stage(ctx, restore.Database{
		Manifest: manifest, Size: sent.Size,
		Write: snapshot.Backup{Database: body, DatabaseSize: sent.Size}.WriteDatabase,
	}, a.host, func() error { return a.Dir.NoteStagedCopy(sent.Copy) })
	return sent.Copy, err
}

// commit asks until the other side says whether this copy goes on. Until then neither side may serve, or drop it.
func (a arrival) commit(ctx context.Context, peer wire.Peer, name string) error {
	for began := time.Now(); ; {
		state, err := peer.Ask(ctx, http.MethodPost, wire.CommitPath, url.Values{"move": {a.order.ID}, "copy": {name}})
		switch {
		case err == nil && state.LeftBy == a.order.ID && state.Copy == name:
			_, err := a.Dir.CommitRestore()
			return err
		case err == nil && state.Order.ID == a.order.ID && state.Order.Role != cluster.Arrive:
			return errors.Join(fmt.Errorf("%w: %s took writes again before it was whole", errFailed, peer.Address), a.Dir.DiscardRestore())
		case err == nil:
			return fmt.Errorf("%s is not the old pod, which alone knows whether the data was handed over", peer.Address)
		case time.Since(began) > wire.AskTimeout || !lifecycle.Sleep(ctx, 100*time.Millisecond):
			return err
		}
	}
}
