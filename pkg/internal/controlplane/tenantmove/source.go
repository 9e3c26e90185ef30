package tenantmove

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

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

// The source resumes writes if the move is not committed within basePause, plus the time that sending the database
// takes at slowestRate bytes a second.
const (
	basePause   = 30 * time.Second
	slowestRate = 5 << 20
)

// Store is the source's etcd.
type Store interface {
	PauseWrites() (resume func())
	OpenDatabase(context.Context) (database io.ReadCloser, size int64, err error)
}

// Source serves the source's side of a tenant move. It runs in a server that is running the control plane.
type Source struct {
	Side
	Store Store
	// IsOnlyReplica reports whether this is the only replica. A move requires that, because a server can't pause the writes of
	// other replicas.
	IsOnlyReplica func() bool
	// OnFenced is called after the server has written the fence, or has tried to. It must stop the server.
	OnFenced func()

	// copying is held while writes are paused.
	copying sync.Mutex
	// mu guards the fields below. It ensures that committing, resuming writes and reporting the state never overlap.
	mu sync.Mutex
	// offeredCopy is the ID of the copy for which writes are paused. Only that copy can be committed.
	offeredCopy string
	// fence is set before the server tries to write it to disk, and fenced is set once that has succeeded.
	fence  *datadir.Fence
	fenced bool
}

// Handlers returns the HTTP handlers of the move protocol by path. The caller must restrict who may call them.
func (s *Source) Handlers() map[string]http.Handler {
	handler := func(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			}
		})
	}
	return map[string]http.Handler{
		moveproto.StatePath:    handler(s.serveState),
		moveproto.DatabasePath: handler(s.serveDatabase),
		moveproto.CommitPath:   handler(s.serveCommit),
	}
}

func (s *Source) serveState(w http.ResponseWriter, _ *http.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := moveproto.State{Order: s.order(), Serving: s.fence == nil}
	if s.fence != nil && !s.fenced {
		return errors.New("it is not known whether the fence was written to disk")
	} else if s.fenced {
		state.LeftBy, state.Copy = s.fence.Move, s.fence.Copy
	}
	writeState(w, state)
	return nil
}

// serveDatabase pauses writes and sends the database. Writes stay paused until the target closes the request, the operator
// cancels the move, or the time limit passes. After a commit they stay paused permanently.
func (s *Source) serveDatabase(w http.ResponseWriter, r *http.Request) error {
	move, keys := r.FormValue("move"), r.FormValue("keys")
	if !s.copying.TryLock() {
		return errors.New("another copy is being made")
	}
	defer s.copying.Unlock()
	if err := s.checkReady(r.Context(), move, keys); err != nil {
		return err
	}
	copyID, resume := s.offerCopy()
	defer resume()
	// Check again: a key that was added just before the pause may have encrypted data that the target couldn't read.
	if err := s.checkKeys(keys); err != nil {
		return err
	}
	written, err := s.Dir.Manifest()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	database, size, err := s.Store.OpenDatabase(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	timeLimit := time.AfterFunc(basePause+time.Duration(size/slowestRate)*time.Second, cancel)
	defer timeLimit.Stop()

	sent := make(chan struct{})
	stream := http.NewResponseController(w)
	go func() {
		defer close(sent)
		header := moveproto.SnapshotHeader{Copy: copyID, Size: size, Versions: written.Versions, Network: written.Network}
		_ = json.NewEncoder(w).Encode(header)
		_, copyErr := io.Copy(w, database)
		flushErr := stream.Flush()
		if copyErr != nil || flushErr != nil {
			cancel()
		}
	}()
	for ctx.Err() == nil {
		unchanged, stop := s.Run.UntilChanged(ctx, rundir.StateFile)
		if !s.order().Is(moveproto.Leave, move) {
			cancel()
		}
		<-unchanged.Done()
		stop()
	}
	// Resume before waiting for the goroutine, which may be blocked until the connection to the target times out.
	resume()
	<-sent
	return nil
}

// checkReady checks, before writes are paused, for the problems that could not be fixed after a commit.
func (s *Source) checkReady(ctx context.Context, move, keys string) error {
	order := s.order()
	switch {
	case !order.Is(moveproto.Leave, move):
		return errors.New("the operator hasn't told the source to send its data yet")
	case !s.IsOnlyReplica():
		return errors.New("the source still has other replicas")
	}
	if err := s.checkKeys(keys); err != nil {
		return err
	}
	peer, err := s.Peer(order.Peer)
	if err != nil {
		return err
	}
	state, err := peer.State(ctx)
	if err == nil && !state.Order.Is(moveproto.Arrive, move) {
		err = fmt.Errorf("%s is not the target of this move", order.Peer)
	}
	if err != nil {
		return fmt.Errorf("the source couldn't forward to the target's address: %w", err)
	}
	return nil
}

// checkKeys checks that the target, whose keysDigest is given, has the keys to read the source's data.
func (s *Source) checkKeys(targetKeys string) error {
	id, err := backup.ReadIdentity(s.Run)
	if err != nil {
		return err
	}
	if len(id.Rotations) > 0 {
		return errors.New("a rotation is under way")
	}
	own, err := keysDigest(*id)
	if err == nil && own != targetKeys {
		err = errors.New("the source's identity differs from the target's")
	}
	return err
}

// offerCopy pauses writes, and returns a new ID for the copy that can now be made. withdraw invalidates that ID and
// resumes writes, unless the move has been committed.
func (s *Source) offerCopy() (copyID string, withdraw func()) {
	s.mu.Lock()
	committed := s.fence != nil
	s.mu.Unlock()
	if committed { // writes stay paused permanently, and no second copy can be committed
		return "", func() {}
	}
	logging.Log().Info("Pausing writes to send the data to the target")
	resume := s.Store.PauseWrites()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offeredCopy = rand.Text()
	return s.offeredCopy, sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.offeredCopy = ""
		if s.fence == nil {
			resume()
			logging.Log().Info("The tenant move was not committed; resuming writes")
		}
	})
}

// serveCommit commits the move if it can, and responds with the state. The state shows the target whether its copy was
// committed.
func (s *Source) serveCommit(w http.ResponseWriter, r *http.Request) error {
	mustStop := s.commit(r.FormValue("move"), r.FormValue("copy"))
	if mustStop {
		defer s.OnFenced()
		defer http.NewResponseController(w).Flush() //nolint:errcheck // the peer asks again
	}
	return s.serveState(w, r)
}

// commit writes the fence if the copy is the one on offer and the operator still orders the move. It reports whether the
// server must stop. It must stop even if the write failed, because the fence may be on disk anyway. The next start checks
// whether it is.
func (s *Source) commit(move, copyID string) (mustStop bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, err := s.Run.State()
	if err != nil || s.fence != nil || copyID == "" || copyID != s.offeredCopy || !state.Move.Is(moveproto.Leave, move) {
		return false
	}
	s.fence = &datadir.Fence{Move: move, Copy: copyID, To: state.Move.Peer, Epoch: state.Recovery.Epoch}
	if err := s.Dir.WriteFence(*s.fence); err != nil {
		logging.Log().Error(err, "Could not fence the data; restarting")
		return true
	}
	s.fenced = true
	logging.Log().Info("Committed the tenant move", "to", s.fence.To)
	return true
}
