package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

const (
	// HandOverTimeout is how long a stopping replica stays for the sake of a scale-down.
	HandOverTimeout = 90 * time.Second
	// Without a quorum nobody can leave. This is long enough for a replica that is just restarting.
	handOverWithoutQuorum = 20 * time.Second
)

// admit adds a replica as a learner. If the replica was a member before, it has lost its data, and that member goes first.
func (r *Replica) admit(ctx context.Context, request joinRequest) (joinAnswer, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	switch state := r.state.Load(); {
	// Until the identity says founded, a replica 0 that lost its data would found again.
	case !state.Founded || r.Quorum.Err() != nil:
		return joinAnswer{}, errors.New("the cluster is still starting")
	case request.Epoch != r.epoch:
		return joinAnswer{}, errors.New("a recovery is under way")
	case request.Ordinal >= state.Replicas || request.Ordinal < 0 || request.Ordinal == r.Host.Ordinal:
		return joinAnswer{}, fmt.Errorf("only %d replicas are wanted", state.Replicas)
	case !slices.Equal(request.Services, r.Network.Services):
		return joinAnswer{}, fmt.Errorf("the cluster's Service range is %s, not %s", r.Network.Services, request.Services)
	}
	host := r.Host.Sibling(request.Ordinal)
	for _, peer := range r.Member.Peers() {
		if peer.URL == host.EtcdURL() {
			if err := r.remove(ctx, peer, "its replica has lost its data"); err != nil {
				return joinAnswer{}, err
			}
		}
	}
	if err := r.Member.AddLearner(ctx, host.EtcdURL()); err != nil {
		return joinAnswer{}, err
	}
	logging.Log().Info("Added a learner", "replica", host.Name())
	var answer joinAnswer
	for _, peer := range r.Member.Peers() {
		answer.Members = append(answer.Members, peer.URL)
	}
	return answer, nil
}

func (r *Replica) remove(ctx context.Context, peer etcd.Peer, why string) error {
	if err := r.Member.Remove(ctx, peer.ID); err != nil {
		return fmt.Errorf("removing the member at %s: %w", peer.URL, err)
	}
	logging.Log().Info("Removed a member", "url", peer.URL, "reason", why)
	return nil
}

// surplus returns the members that no wanted replica runs.
func (r *Replica) surplus(replicas int) []etcd.Peer {
	return slices.DeleteFunc(r.Member.Peers(), func(peer etcd.Peer) bool {
		host, err := hostOf(peer)
		return err != nil || replicas == 0 || host.Ordinal < replicas
	})
}

// release runs on replica 0, which is never surplus. It removes a stopping
// replica's member if either of the two knows that fewer replicas are wanted.
// So a mere restart removes nothing.
func (r *Replica) release(ctx context.Context, request leaveRequest) (leaveAnswer, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	for _, replicas := range []int{request.Replicas, r.state.Load().Replicas} {
		surplus := r.surplus(replicas)
		i := slices.IndexFunc(surplus, func(peer etcd.Peer) bool { return peer.ID == request.MemberID })
		if i < 0 {
			continue
		}
		// The leaver's vote may be needed to remove one that has already gone.
		if err := r.removeAbsent(ctx, surplus); err != nil {
			return leaveAnswer{}, err
		}
		return leaveAnswer{}, r.remove(ctx, surplus[i], "fewer replicas are wanted")
	}
	return leaveAnswer{}, nil
}

func (r *Replica) removeAbsent(ctx context.Context, surplus []etcd.Peer) error {
	for _, peer := range surplus {
		host, _ := hostOf(peer)
		if !r.circle.probe(ctx, 0, host)[0].Running {
			if err := r.remove(ctx, peer, "its replica is no longer wanted, and has gone"); err != nil {
				return err
			}
		}
	}
	return nil
}

// handOver keeps a stopping replica's member running until a scale-down is through.
func (r *Replica) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, HandOverTimeout)
	defer cancel()
	for lastQuorum := time.Now(); time.Since(lastQuorum) < handOverWithoutQuorum; {
		replicas := r.state.Load().Replicas
		if r.Host.Ordinal > 0 && replicas > 0 {
			timeout := probeTimeout // a mere restart doesn't wait long for replica 0
			if r.Host.Ordinal >= replicas {
				timeout = changeTimeout
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			if _, err := call[leaveRequest, leaveAnswer](ctx, r.circle, r.Host.Sibling(0), leavePath, leaveRequest{r.Member.ID(), replicas}); err != nil {
				logging.Log().V(1).Info("Could not leave yet", "err", err)
			}
			cancel()
		}
		if len(r.surplus(replicas)) == 0 || !lifecycle.Sleep(ctx, 250*time.Millisecond) {
			return
		}
		if r.Member.HasLeader() {
			lastQuorum = time.Now()
		}
	}
}
