package handover

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover/wire"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

// Writes are paused for at most shortestPause, and the time that the database takes at slowestRate bytes a second.
const (
	shortestPause = 30 * time.Second
	slowestRate   = 5 << 20
)

// Store is the leaving server's etcd.
type Store interface {
	PauseWrites() (resume func())
	OpenDatabase(context.Context) (database io.ReadCloser, size int64, err error)
}

// Departure is the part of a server that runs the control plane.
type Departure struct {
	Side
	Store Store
	// Alone reports whether there is no other replica, whose writes this one couldn't pause.
	Alone func() bool
	// Left is called when the data is fenced. It must stop the server.
	Left func()

	// copying is held while writes are paused.
	copying sync.Mutex
	// mu makes a commit, the end of a pause and an account of the state happen one after the other.
	mu sync.Mutex
	// offered names the copy for which writes are paused.
	offered string
	// fence is set from the first attempt to write it, and fenced once that has succeeded.
	fence  *datadir.Fence
	fenced bool
}

// Handlers are to be served to admins only.
func (d *Departure) Handlers() map[string]http.Handler {
	refusing := func(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			}
		})
	}
	return map[string]http.Handler{wire.StatePath: refusing(d.serveState), wire.DatabasePath: refusing(d.serveDatabase), wire.CommitPath: refusing(d.serveCommit)}
}

func (d *Departure) serveState(w http.ResponseWriter, _ *http.Request) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	state := wire.State{Order: d.order(), Serving: d.fence == nil}
	if d.fence != nil && !d.fenced {
		return errors.New("it is not known whether the fence is on the disk")
	} else if d.fenced {
		state.LeftBy, state.Copy = d.fence.Move, d.fence.Copy
	}
	answer(w, state)
	return nil
}

func (d *Departure) serveDatabase(w http.ResponseWriter, r *http.Request) error {
	move, keys := r.FormValue("move"), r.FormValue("keys")
	if !d.copying.TryLock() {
		return errors.New("another copy is being made")
	}
	defer d.copying.Unlock()
	if err := d.checkReady(r.Context(), move, keys); err != nil {
		return err
	}
	name, resume := d.offer()
	defer resume()
	// A key that was added before the pause may have encrypted something.
	if err := d.checkKeys(keys); err != nil {
		return err
	}
	written, err := d.Dir.Manifest()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	database, size, err := d.Store.OpenDatabase(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	defer time.AfterFunc(shortestPause+time.Duration(size/slowestRate)*time.Second, cancel).Stop()

	sent := make(chan struct{})
	stream := http.NewResponseController(w)
	go func() {
		defer close(sent)
		_ = json.NewEncoder(w).Encode(wire.Parcel{
			Copy: name, Size: size, KubernetesVersion: written.KubernetesVersion, NacelleVersion: written.NacelleVersion, Network: written.Network,
		})
		if _, err := io.Copy(w, database); errors.Join(err, stream.Flush()) != nil {
			cancel()
		}
	}()
	for ctx.Err() == nil {
		unchanged, stop := d.Run.UntilChanged(ctx, rundir.StateFile)
		if !d.order().Is(cluster.Leave, move) {
			cancel()
		}
		<-unchanged.Done()
		stop()
	}
	resume() // now, as the sending may be stuck until the peer is known to be gone
	<-sent
	return nil
}

// checkReady finds what would go wrong once it is too late.
func (d *Departure) checkReady(ctx context.Context, move, keys string) error {
	order := d.order()
	switch {
	case !order.Is(cluster.Leave, move):
		return errors.New("it hasn't been told to leave yet")
	case !d.Alone():
		return errors.New("its other replicas haven't left yet")
	}
	if err := d.checkKeys(keys); err != nil {
		return err
	}
	peer, err := d.Peer(order.Peer)
	if err != nil {
		return err
	}
	state, err := peer.State(ctx)
	if err == nil && !state.Order.Is(cluster.Arrive, move) {
		err = fmt.Errorf("%s is not the new pod", order.Peer)
	}
	if err != nil {
		return fmt.Errorf("it couldn't forward to the new address: %w", err)
	}
	return nil
}

func (d *Departure) checkKeys(theirs string) error {
	id, err := snapshot.ReadIdentity(d.Run)
	if err != nil {
		return err
	}
	if len(id.Rotations) > 0 {
		return errors.New("a rotation is under way")
	}
	own, err := keysDigest(*id)
	if err == nil && own != theirs {
		err = errors.New("its identity differs from the new pod's")
	}
	return err
}

// offer pauses writes. withdraw resumes them, unless the copy has been committed.
func (d *Departure) offer() (name string, withdraw func()) {
	d.mu.Lock()
	left := d.fence != nil
	d.mu.Unlock()
	if left { // they are paused for good, and no second copy can be committed
		return "", func() {}
	}
	logging.Log().Info("Pausing writes, to hand the data over")
	resume := d.Store.PauseWrites()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.offered = rand.Text()
	return d.offered, sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.offered = ""; d.fence == nil {
			resume()
			logging.Log().Info("The data was not handed over; taking writes again")
		}
	})
}

// serveCommit answers with the state, from which the peer sees whether its copy is the one that goes on.
func (d *Departure) serveCommit(w http.ResponseWriter, r *http.Request) error {
	if d.commit(r.FormValue("move"), r.FormValue("copy")) {
		defer d.Left()
		defer http.NewResponseController(w).Flush() //nolint:errcheck // the peer asks again
	}
	return d.serveState(w, r)
}

// commit stops the server also if the fence can't be written: the disk says at the next start whether it was.
func (d *Departure) commit(move, name string) (mustStop bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	state, err := d.Run.State()
	if err != nil || d.fence != nil || name == "" || name != d.offered || !state.Move.Is(cluster.Leave, move) {
		return false
	}
	d.fence = &datadir.Fence{Move: move, Copy: name, To: state.Move.Peer, Epoch: state.Recovery.Epoch}
	if err := d.Dir.PutFence(*d.fence); err != nil {
		logging.Log().Error(err, "Could not fence the data; starting anew")
		return true
	}
	d.fenced = true
	logging.Log().Info("Handed the data over", "to", d.fence.To)
	return true
}
