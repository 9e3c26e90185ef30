package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

const (
	// awaitTunnel covers the time that agents need to return after the server has.
	awaitTunnel = 5 * time.Second
	// maxNodesTried bounds the attempts for an address that any node might reach.
	maxNodesTried = 3
	podIPIndex    = "nacelle-pod-ip"
)

// Router decides which way each of the API server's connections goes.
type Router struct {
	hub      *Hub // nil if the tunnel is off
	direct   []Destination
	nodes    corelisters.NodeLister
	pods     cache.Indexer
	services services
}

// NewRouter adds its needs to informers, which must not have been started.
// Without a hub it dials everything directly, and with one only direct.
func NewRouter(hub *Hub, direct []Destination, informers informers.SharedInformerFactory) (*Router, error) {
	pods := informers.Core().V1().Pods().Informer()
	err := pods.AddIndexers(cache.Indexers{podIPIndex: func(object any) ([]string, error) {
		pod := object.(*corev1.Pod)
		var ips []string
		// A finished pod's address may have been given to another.
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			for _, ip := range pod.Status.PodIPs {
				ips = append(ips, ip.IP)
			}
		}
		return ips, nil
	}})
	services, servicesErr := newServices(informers)
	return &Router{hub, direct, informers.Core().V1().Nodes().Lister(), pods.GetIndexer(), services}, errors.Join(err, servicesErr)
}

// Dial connects to an address that a tenant may have chosen.
func (r *Router) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	address, err := r.services.resolve(address)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	target := address
	node, _ := r.nodes.Get(host)
	if node != nil {
		if ips := cluster.NodeIPs(node); len(ips) > 0 {
			target = net.JoinHostPort(ips[0].String(), port)
		}
	}

	switch {
	case r.hub == nil:
		return dialDirectly(ctx, network, target)
	// What is dialled is the listed address itself, never one that a Node of that name claims.
	case slices.ContainsFunc(r.direct, func(d Destination) bool { return d.matches(host, port) }):
		return dialDirectly(ctx, network, address)
	case node != nil:
		return knock(ctx, func() (net.Conn, error) { return r.dialFromNode(ctx, node.Name, target) })
	default:
		return r.dialFromAnyNode(ctx, host, address)
	}
}

func dialDirectly(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
}

func (r *Router) dialFromNode(ctx context.Context, node, address string) (net.Conn, error) {
	giveUp := time.After(awaitTunnel)
	for {
		tunnel, changed := r.hub.find(node)
		if tunnel != nil {
			return tunnel.dial(ctx, address)
		}
		if !await(ctx, changed, giveUp) {
			return nil, fmt.Errorf("node %s has no tunnel to the control plane; check that its nacelle agent runs", node)
		}
	}
}

func (r *Router) dialFromAnyNode(ctx context.Context, host, address string) (net.Conn, error) {
	giveUp := time.After(awaitTunnel)
	for {
		tunnels, changed := r.hub.all()
		if tunnels = r.bestFirst(tunnels, host); len(tunnels) > 0 {
			var problems []error
			for _, tunnel := range tunnels[:min(len(tunnels), maxNodesTried)] {
				conn, err := tunnel.dial(ctx, address)
				if err == nil {
					return conn, nil
				}
				if problems = append(problems, err); ctx.Err() != nil {
					break
				}
			}
			return nil, errors.Join(problems...)
		}
		if !await(ctx, changed, giveUp) {
			return nil, fmt.Errorf("no node has a tunnel through which to reach %s; join one, or list the address in the server's --dial-directly", address)
		}
	}
}

func await(ctx context.Context, changed <-chan struct{}, giveUp <-chan time.Time) bool {
	select {
	case <-changed:
		return true
	case <-giveUp:
	case <-ctx.Done():
	}
	return false
}

// bestFirst puts the nodes that hold the address before the others, which may
// sit behind another NAT. A node that was deleted carries no one's traffic.
func (r *Router) bestFirst(tunnels []*nodeTunnel, host string) []*nodeTunnel {
	hostsPod := map[string]bool{}
	pods, _ := r.pods.ByIndex(podIPIndex, host)
	for _, pod := range pods {
		hostsPod[pod.(*corev1.Pod).Spec.NodeName] = true
	}
	ip, _ := netip.ParseAddr(host)

	rand.Shuffle(len(tunnels), func(i, j int) { tunnels[i], tunnels[j] = tunnels[j], tunnels[i] })
	type candidate struct {
		tunnel *nodeTunnel
		claim  int
		since  time.Time
	}
	var candidates []candidate
	for _, tunnel := range tunnels {
		node, err := r.nodes.Get(tunnel.Node)
		if err != nil {
			continue
		}
		// A node can claim any address, and a range only when it registers.
		best := candidate{tunnel: tunnel}
		switch {
		case hostsPod[node.Name] && cluster.PodRanges(node).Contains(ip):
			best.claim, best.since = 3, node.CreationTimestamp.Time
		case hostsPod[node.Name]:
			best.claim = 2
		case slices.Contains(cluster.NodeIPs(node), ip):
			best.claim = 1
		}
		candidates = append(candidates, best)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(b.claim-a.claim, a.since.Compare(b.since)) })
	tunnels = tunnels[:0]
	for _, candidate := range candidates {
		tunnels = append(tunnels, candidate.tunnel)
	}
	return tunnels
}
