package handover

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover/wire"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

const retryPeriod = 500 * time.Millisecond

// Standby is the part of a server that has no data to serve: it has left, or hasn't arrived.
type Standby struct {
	Side
	Host cluster.ReplicaHost
	// Listen opens the API's port.
	Listen func() (net.Listener, error)

	// fence is nil unless it has left. While holding, it forwards nothing.
	fence   atomic.Pointer[datadir.Fence]
	holding atomic.Bool
	// trouble is why the last attempt to arrive didn't succeed.
	trouble atomic.Pointer[trouble]
}

type trouble struct {
	move string
	error
}

// Forwards reports whether the tenant can be reached through this server.
func (s *Standby) Forwards() bool { return s.fence.Load() != nil }

// Wait returns when the data directory holds the cluster, which for most servers is at once, or when ctx ends.
func (s *Standby) Wait(ctx context.Context) error {
	var door net.Listener
	for ctx.Err() == nil {
		state, err := s.Run.State()
		if err != nil {
			return err
		}
		mustArrive, err := s.look(state)
		if err != nil || !mustArrive && !s.Forwards() {
			return err
		}
		if door == nil {
			if door, err = s.openDoor(); err != nil {
				return err
			}
			defer door.Close()
		}
		if last := s.trouble.Load(); !mustArrive || last != nil && last.move == state.Move.ID && errors.Is(last.error, errFailed) {
			s.holding.Store(false)
			lifecycle.Sleep(ctx, lifecycle.UntilNext(time.Second))
		} else if err := s.arrive(ctx, state.Move); err != nil {
			lifecycle.Sleep(ctx, retryPeriod)
		}
	}
	return ctx.Err()
}

// look reads the fence, and lifts it if `nacelle recover` has asked for that.
func (s *Standby) look(state rundir.State) (mustArrive bool, err error) {
	fence, err := s.Dir.Fence()
	if err != nil {
		return false, err
	}
	if fence != nil && state.Recovery.Epoch > fence.Epoch && state.Recovery.Survivor == s.Host.Ordinal {
		if fence, err = nil, s.Dir.LiftFence(); err != nil {
			return false, err
		}
	}
	if s.fence.Swap(fence) == nil && fence != nil {
		logging.Log().Info("The cluster has moved; forwarding its clients", "to", fence.To)
	}
	own, _ := s.Dir.Manifest() // a new volume has none
	return state.Move.Role == cluster.Arrive && s.Host.Ordinal == 0 && (fence != nil || own.Epoch < state.Move.Epoch), nil
}

func (s *Standby) arrive(ctx context.Context, order cluster.MoveOrder) error {
	// Once the other side has committed it forwards to this one, which must not forward back.
	hold := func() { s.holding.Store(true) }
	err := arrival{Side: s.Side, host: s.Host, order: order, pausing: hold}.try(ctx)
	if err == nil {
		logging.Log().Info("The cluster has arrived")
		return nil
	}
	s.holding.Store(s.Dir.StagedCopy() != "")
	if last := s.trouble.Swap(&trouble{order.ID, err}); ctx.Err() == nil && (last == nil || last.Error() != err.Error()) {
		logging.Log().Info("The cluster hasn't arrived", "reason", err)
	}
	return err
}

func (s *Standby) state() wire.State {
	state := wire.State{Order: s.order()}
	if fence := s.fence.Load(); fence != nil {
		state.LeftBy, state.Copy = fence.Move, fence.Copy
	}
	if last := s.trouble.Load(); last != nil && last.move == state.Order.ID {
		state.Problem, state.Failed = last.Error(), errors.Is(last.error, errFailed)
	}
	return state
}

// CheckLost fails if the server that a fenced one forwards to still answers.
func (s Side) CheckLost(ctx context.Context) error {
	fence, err := s.Dir.Fence()
	if fence == nil {
		return err
	}
	peer, err := s.Peer(fence.To)
	if err != nil {
		return err
	}
	if _, err := peer.State(ctx); !errors.Is(err, wire.ErrUnreachable) {
		return fmt.Errorf("the cluster has moved to %s, which answers, so there is nothing to recover\nTo bring it back, change spec.hosting", fence.To)
	}
	return nil
}
