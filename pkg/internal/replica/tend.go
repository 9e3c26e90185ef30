package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
)

const (
	tendPeriod = 500 * time.Millisecond
	// An election takes up to 2 s. Longer than that without a leader means being cut off.
	electionTime = 2 * time.Second
	dnsCacheTime = 35 * time.Second
)

// tend does a running member's chores until ctx ends.
func (r *Replica) tend(ctx context.Context) {
	go func() {
		for lifecycle.Sleep(ctx, lifecycle.UntilNext(tendPeriod)) {
			r.promoteLearners(ctx)
			r.removeLeftovers(ctx)
		}
	}()
	links := map[string]context.CancelFunc{}
	for lastLeader := time.Now(); ; {
		r.linkTunnels(ctx, links)
		if r.Member.HasLeader() {
			if lastLeader = time.Now(); r.Quorum.Err() != nil {
				logging.Log().Info("The quorum is back")
				logging.Resume()
				r.Quorum.Open()
			}
		} else if time.Since(lastLeader) > electionTime && len(r.Member.Peers()) > 0 {
			r.waitBecause("%w", r.noQuorum())
			logging.Hold() // every cache would complain, a hundred times a second
			etcd.DropSilentPeers()
			r.Leaderless()
			lastLeader = time.Now()
		}
		if !lifecycle.Sleep(ctx, lifecycle.UntilNext(tendPeriod)) {
			return
		}
	}
}

// meetPeers holds readiness back until this replica has reached every other, or
// DNS has had time to forget old addresses. A rolling restart would otherwise go
// on to stop the only replica through which two others are in touch.
func (r *Replica) meetPeers(ctx context.Context) {
	defer r.MetPeers.Open()
	ctx, cancel := context.WithTimeout(ctx, dnsCacheTime)
	defer cancel()
	for slices.ContainsFunc(r.Members(ctx), func(member status.Member) bool { return member.Voting && !member.Reachable }) {
		if !lifecycle.Sleep(ctx, tendPeriod) {
			return
		}
	}
}

func (r *Replica) voters() int {
	return len(slices.DeleteFunc(r.Member.Peers(), func(peer etcd.Peer) bool { return peer.Learner }))
}

// checkScaledAway fails if members' pods were taken away before they could leave. Their data is still good.
func checkScaledAway(voters, replicas int) error {
	if replicas > 0 && voters > replicas {
		return fmt.Errorf("etcd has no quorum, as %d members remain and replicas is %d; set replicas back to %[1]d, wait until all are ready, and scale down again", voters, replicas)
	}
	return nil
}

func (r *Replica) noQuorum() error {
	voters := r.voters()
	if voters == 0 {
		return errors.New("etcd is still opening its data; if this lasts, the disk may be full or stalled")
	}
	if err := checkScaledAway(voters, r.state.Load().Replicas); err != nil {
		return err
	}
	return fmt.Errorf("etcd has no quorum: it needs %d of its %d members in touch; if the others are lost for good, run `nacelle recover` in this pod's sidecar", voters/2+1, voters)
}

func (r *Replica) promoteLearners(ctx context.Context) {
	peers := r.Member.Peers()
	if r.LeadingAlone.Load() || !slices.ContainsFunc(peers, func(peer etcd.Peer) bool { return peer.Leader && peer.ID == r.Member.ID() }) {
		return
	}
	for _, peer := range peers {
		ctx, cancel := context.WithTimeout(ctx, changeTimeout)
		if peer.Learner && r.Member.Promote(ctx, peer.ID) == nil { // it fails until the learner has caught up
			logging.Log().Info("Promoted a learner", "url", peer.URL)
		}
		cancel()
	}
}

// removeLeftovers covers a replica that was down, or was killed, when it should have left.
func (r *Replica) removeLeftovers(ctx context.Context) {
	if r.Host.Ordinal != 0 || !r.Member.HasLeader() {
		return
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := r.removeAbsent(ctx, r.surplus(r.state.Load().Replicas)); err != nil {
		logging.Log().V(1).Info("Could not remove a leftover member yet", "err", err)
	}
}

// linkTunnels keeps one link to each other member's replica, by its URL.
func (r *Replica) linkTunnels(ctx context.Context, links map[string]context.CancelFunc) {
	if r.Hub == nil {
		return
	}
	peers := r.Member.Peers()
	for url, unlink := range links {
		if !slices.ContainsFunc(peers, func(peer etcd.Peer) bool { return peer.URL == url }) {
			unlink()
			delete(links, url)
		}
	}
	for _, peer := range peers {
		if host, err := hostOf(peer); err == nil && host != r.Host && links[peer.URL] == nil {
			linkCtx, unlink := context.WithCancel(ctx)
			links[peer.URL] = unlink
			go r.Hub.LinkPeer(linkCtx, tunnel.Server{Endpoint: host.PeerEndpoint(), TLS: r.circle.clientTLS}, tunnelsPath)
		}
	}
}

// Members describes etcd's members, and asks each whether it is there.
func (r *Replica) Members(ctx context.Context) []status.Member {
	var members []status.Member
	var hosts []cluster.ReplicaHost
	for _, peer := range r.Member.Peers() {
		if host, err := hostOf(peer); err == nil {
			members, hosts = append(members, status.Member{Name: host.Name(), Voting: !peer.Learner, Leader: peer.Leader}), append(hosts, host)
		}
	}
	for i, answer := range r.circle.probe(ctx, 0, hosts...) {
		members[i].Reachable = answer.Running || hosts[i] == r.Host
	}
	slices.SortFunc(members, func(a, b status.Member) int { return strings.Compare(a.Name, b.Name) })
	return members
}
