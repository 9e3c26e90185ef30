package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
)

// errRetry means that the member couldn't enter the cluster yet, and that another attempt may succeed.
var errRetry = errors.New("try again")

// RunMember starts this replica's etcd member, calls ready when it is a voter and can commit, and runs it until ctx ends.
// It waits for the other replicas without a time limit.
func (r *Replica) RunMember(ctx context.Context, ready func()) error {
	for {
		err := r.tryRunMember(ctx, ready)
		if !errors.Is(err, errRetry) {
			return err
		}
		if !lifecycle.Sleep(ctx, time.Second) {
			return nil
		}
	}
}

// tryRunMember makes one attempt to bootstrap, join, recover or resume, as the data directory and the sidecar's state require.
func (r *Replica) tryRunMember(ctx context.Context, ready func()) error {
	state := *r.state.Load()
	plan, err := r.Dir.PlanReplica(state, r.Host.Ordinal, r.Network)
	if err != nil {
		return err
	}
	plan.Version = r.Version // it was decided and checked when the process started
	var peerURLs []string
	switch volume := r.Run.Volume(); {
	case plan.Joining && volume.TooSmall: // its data was outdated, and the others have grown since
		r.setNotReady(errors.New("waiting for the volume to grow to the size that the other replicas use. " + volume.Notice))
		return errRetry
	case plan.Joining:
		peerURLs, err = r.requestJoin(ctx, plan)
		if err != nil {
			r.setNotReady(fmt.Errorf("this replica has no data, and waits to copy it from the others: %w", err))
			return errRetry
		}
		logging.Log().Info("Joining the other replicas")
	case plan.Recovering:
		logging.Log().Info("Recovering the cluster from this replica's data alone")
		if err := r.Member.MakeSoleMember(ctx); err != nil {
			return err
		}
		// The others may join from now on, so the recovery is recorded at once and never repeated.
		if err := plan.Commit(state.IdentityID); err != nil {
			return err
		}
	}
	if err := plan.Begin(state.IdentityID); err != nil {
		return err
	}

	wasReady, err := r.runEtcd(ctx, plan, peerURLs, ready)
	if wasReady || ctx.Err() != nil {
		return err
	}
	if r.wasRemoved(ctx) {
		logging.Log().Info("This replica's data is from before it left the cluster; setting it aside")
		if err := r.Dir.SetAsideEtcd(); err != nil {
			return err
		}
		return errRetry
	}
	if plan.Joining { // another replica may have joined at the same moment
		r.setNotReady(fmt.Errorf("joining the other replicas: %w", err))
		return errRetry
	}
	return err
}

// runEtcd runs the member until it stops, and reports whether it ever became ready.
// The member has its own context, so that it can keep running after ctx ends, until a scale-down has finished.
func (r *Replica) runEtcd(ctx context.Context, plan datadir.Plan, peerURLs []string, ready func()) (bool, error) {
	memberCtx, stopMember := context.WithCancel(context.WithoutCancel(ctx))
	defer stopMember()
	var isReady atomic.Bool
	go func() {
		defer stopMember()
		if !r.awaitMemberReady(ctx, memberCtx, isReady.Load) {
			return
		}
		select {
		case <-ctx.Done():
			r.awaitScaleDown(memberCtx)
		case <-memberCtx.Done():
		}
	}()

	err := r.Member.Run(memberCtx, peerURLs, func() error {
		if err := r.Member.Bind(memberCtx, r.state.Load().IdentityID, plan.Bootstrapping); err != nil {
			return err
		}
		if err := plan.Commit(r.state.Load().IdentityID); err != nil {
			return err
		}
		isReady.Store(true)
		r.Quorum.Open()
		go r.awaitPeers(memberCtx)
		go r.maintain(memberCtx)
		ready()
		return nil
	})
	if ctx.Err() != nil { // a member that has left the cluster stops by itself, which is no error
		err = nil
	}
	return isReady.Load(), err
}

// awaitMemberReady waits until isReady returns true, and meanwhile reports a missing quorum. It returns false if the
// member should be stopped instead: either context has ended, or the other replicas have removed the member.
func (r *Replica) awaitMemberReady(ctx, memberCtx context.Context, isReady func() bool) bool {
	for !isReady() {
		if !lifecycle.Sleep(memberCtx, time.Second) {
			return false
		}
		if isReady() {
			break
		}
		if ctx.Err() != nil || r.wasRemoved(memberCtx) {
			return false
		}
		// The member may have become ready while wasRemoved waited for answers.
		if !isReady() && !r.Member.HasLeader() {
			r.setNotReady(r.noQuorumError())
			etcd.DropSilentPeers()
		}
	}
	return true
}

// wasRemoved asks the other replicas whether this replica's member has been removed from the cluster.
func (r *Replica) wasRemoved(ctx context.Context) bool {
	id := r.Member.ID()
	if id == 0 {
		return false
	}
	answers := r.client.probe(ctx, id, r.client.others(r.state.Load().Replicas)...)
	return slices.ContainsFunc(answers, func(answer probeAnswer) bool { return answer.Removed })
}

// requestJoin asks the first replica that has a quorum to add this one as a learner.
// It returns the peer URLs of all members, including this one.
func (r *Replica) requestJoin(ctx context.Context, plan datadir.Plan) ([]string, error) {
	hosts := r.client.others(r.state.Load().Replicas)
	var unavailable []string
	for i, answer := range r.client.probe(ctx, 0, hosts...) {
		if !answer.HasLeader {
			unavailable = append(unavailable, hosts[i].Name())
			continue
		}
		request := joinRequest{Ordinal: r.Host.Ordinal, Epoch: r.epoch, Services: plan.Network.Services}
		ctx, cancel := context.WithTimeout(ctx, changeTimeout)
		joined, err := call[joinAnswer](ctx, r.client, hosts[i], joinPath, request)
		cancel()
		return joined.Members, err
	}
	return nil, fmt.Errorf("neither %s is reachable and part of a quorum", strings.Join(unavailable, " nor "))
}
