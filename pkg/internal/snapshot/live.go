package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Live is a running server, as seen from its own machine or pod.
type Live struct {
	Data datadir.Dir
	Run  rundir.Dir
	// OpenDatabase returns etcd's database as it is at the moment of the call.
	OpenDatabase func(context.Context) (database io.ReadCloser, size int64, err error)
}

// Take calls save with a backup of this moment.
func (l Live) Take(ctx context.Context, save func(Backup) error) error {
	for range 3 {
		before, err := ReadHeader(l.Data, l.Run)
		if err != nil {
			return err
		}
		database, size, err := l.OpenDatabase(ctx)
		if err != nil {
			return err
		}
		// Keys that were the same before and after are those under which the database holds its Secrets.
		header, err := ReadHeader(l.Data, l.Run)
		if err == nil && !slices.EqualFunc(before.Identity.EncryptionKeys, header.Identity.EncryptionKeys, sameKey) {
			_ = database.Close()
			continue
		}
		if err == nil {
			err = save(Backup{Header: header, Database: database, DatabaseSize: size})
		}
		_ = database.Close() // it was only read
		return err
	}
	return errors.New("the encryption key is being rotated\nTry again in a moment")
}

func sameKey(a, b identity.Key) bool { return a.Name == b.Name && a.Active == b.Active }

// ReadHeader describes the cluster from the server's files.
func ReadHeader(data datadir.Dir, run rundir.Dir) (header Header, err error) {
	written, err := data.Manifest()
	if err != nil {
		return header, err
	}
	header.Manifest = Manifest{TakenAt: time.Now(), NacelleVersion: written.NacelleVersion, KubernetesVersion: written.KubernetesVersion}
	if header.Identity, err = ReadIdentity(run); err != nil {
		return header, err
	}
	settings, err := run.Read(rundir.Settings)
	if err == nil {
		header.Settings, err = cluster.ParseSettings(settings)
	}
	header.Settings.Network = written.Network
	return header, err
}

// ReadIdentity returns the sidecar's copy of the identity.
func ReadIdentity(run rundir.Dir) (*identity.Identity, error) {
	id, err := identity.File(run.Path(rundir.Identity)).Load(context.Background())
	if errors.Is(err, identity.ErrNotFound) {
		return nil, fmt.Errorf("%s holds no identity\nStart the server, or name its directory with --data-dir", run)
	}
	return id, err
}
