package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// errTryAgain means that the way into the cluster isn't open yet.
var errTryAgain = errors.New("try again")

// RunMember brings this replica's etcd member into the cluster, calls ready when
// it votes and can commit, and serves until ctx ends. It waits as long as it takes.
func (r *Replica) RunMember(ctx context.Context, ready func()) error {
	for {
		err := r.attempt(ctx, ready)
		if !errors.Is(err, errTryAgain) {
			return err
		}
		if !lifecycle.Sleep(ctx, time.Second) {
			return nil
		}
	}
}

func (r *Replica) attempt(ctx context.Context, ready func()) error {
	state := *r.state.Load()
	plan, err := r.Dir.PlanReplica(state, r.Host.Ordinal, r.Network)
	if err != nil {
		return err
	}
	var members []string
	switch {
	case plan.Joining:
		if members, err = r.askToJoin(ctx, plan); err != nil {
			r.waitBecause("this replica has no data, and waits to copy it from the others: %w", err)
			return errTryAgain
		}
		logging.Log().Info("Joining the other replicas")
	case plan.Recovering:
		logging.Log().Info("Recovering the cluster from this replica's data alone")
		if err := r.Member.MakeSoleMember(ctx); err != nil {
			return err
		}
		// From here on the others may join, so this must not happen a second time.
		if err := plan.Commit(state.IdentityID); err != nil {
			return err
		}
	}
	if err := plan.Begin(state.IdentityID); err != nil {
		return err
	}

	wasReady, err := r.runEtcd(ctx, plan, members, ready)
	switch {
	case wasReady || ctx.Err() != nil:
		return err
	case r.wasRemoved(ctx):
		logging.Log().Info("This replica's data is from before it left the cluster; setting it aside")
		if err := r.Dir.SetAsideEtcd(); err != nil {
			return err
		}
		return errTryAgain
	case plan.Joining: // another replica may have joined at the same moment
		r.waitBecause("joining the other replicas: %w", err)
		return errTryAgain
	}
	return err
}

// runEtcd gives the member a context of its own, so that it can outlast ctx while it leaves.
func (r *Replica) runEtcd(ctx context.Context, plan datadir.Plan, members []string, ready func()) (bool, error) {
	memberCtx, stopMember := context.WithCancel(context.WithoutCancel(ctx))
	defer stopMember()
	var wasReady atomic.Bool
	go func() {
		defer stopMember()
		for !wasReady.Load() {
			if !lifecycle.Sleep(memberCtx, time.Second) || !wasReady.Load() && (ctx.Err() != nil || r.wasRemoved(memberCtx)) {
				return
			}
			if !wasReady.Load() && !r.Member.HasLeader() {
				r.waitBecause("%w", r.noQuorum())
				etcd.DropSilentPeers()
			}
		}
		select {
		case <-ctx.Done():
			r.handOver(memberCtx)
		case <-memberCtx.Done():
		}
	}()

	err := r.Member.Run(memberCtx, members, func() error {
		if err := r.Member.Bind(memberCtx, r.state.Load().IdentityID, plan.Founding); err != nil {
			return err
		}
		if err := plan.Commit(r.state.Load().IdentityID); err != nil {
			return err
		}
		wasReady.Store(true)
		r.Quorum.Open()
		go r.meetPeers(memberCtx)
		go r.tend(memberCtx)
		ready()
		return nil
	})
	if ctx.Err() != nil { // a member that has left stops by itself
		err = nil
	}
	return wasReady.Load(), err
}

func (r *Replica) wasRemoved(ctx context.Context) bool {
	id := r.Member.ID()
	return id != 0 && slices.ContainsFunc(r.circle.probe(ctx, id, r.circle.others(r.state.Load().Replicas)...),
		func(answer probeAnswer) bool { return answer.Removed })
}

// askToJoin returns the peer URLs of all members, with this replica as a learner among them.
func (r *Replica) askToJoin(ctx context.Context, plan datadir.Plan) ([]string, error) {
	hosts := r.circle.others(r.state.Load().Replicas)
	var names []string
	for i, answer := range r.circle.probe(ctx, 0, hosts...) {
		if !answer.HasLeader {
			names = append(names, hosts[i].Name())
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, changeTimeout)
		joined, err := call[joinRequest, joinAnswer](ctx, r.circle, hosts[i], joinPath, joinRequest{r.Host.Ordinal, r.epoch, plan.Network.Services})
		cancel()
		return joined.Members, err
	}
	return nil, fmt.Errorf("neither %s is reachable and part of a quorum", strings.Join(names, " nor "))
}
