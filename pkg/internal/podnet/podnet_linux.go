package podnet

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

// repairPeriod bounds how long a firewall reload or a deleted link goes unmended.
const repairPeriod = 30 * time.Second

// Network is one node's part of the pod network.
type Network struct {
	NodeName     string
	Pods         cluster.Ranges
	CNIConfigDir string
}

// member is what the network needs to know of a node.
type member struct {
	name string
	ips  []netip.Addr
	pods cluster.Ranges
}

// memberOf ignores ranges outside the cluster's, with which a node could draw other traffic to itself.
func (n Network) memberOf(node *corev1.Node) member {
	pods := slices.DeleteFunc(cluster.PodRanges(node), func(own netip.Prefix) bool {
		return !slices.ContainsFunc(n.Pods, func(all netip.Prefix) bool { return all.Contains(own.Addr()) && all.Bits() <= own.Bits() })
	})
	return member{node.Name, cluster.NodeIPs(node), pods}
}

// Run keeps the node connected to the others until ctx ends. It leaves
// everything in place, so that pods don't notice a restart of the agent.
func (n Network) Run(ctx context.Context, client kubernetes.Interface, working *lifecycle.Gate) error {
	changed := lifecycle.NewTrigger()
	nodes := coreinformers.NewNodeInformer(client, 0, nil)
	if err := nodes.SetTransform(keepAddressesOnly); err != nil {
		return err
	}
	if _, err := nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed.Pull() },
		DeleteFunc: func(any) { changed.Pull() },
		UpdateFunc: func(before, after any) {
			a, b := n.memberOf(before.(*corev1.Node)), n.memberOf(after.(*corev1.Node))
			if !slices.Equal(a.ips, b.ips) || !slices.Equal(a.pods, b.pods) {
				changed.Pull()
			}
		},
	}); err != nil {
		return err
	}
	go nodes.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced)

	for ctx.Err() == nil {
		_ = lifecycle.Retry(ctx, "Setting up the pod network", 5*time.Second, func(context.Context) error {
			err := n.sync(nodes.GetStore())
			if err == nil {
				working.Open()
				return nil
			}
			if working.Close(err); errors.Is(err, errNotRegistered) {
				return nil // the informer will tell
			}
			return err
		})
		changed.Wait(ctx, repairPeriod)
	}
	return nil
}

func keepAddressesOnly(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	small := &corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs}, Status: corev1.NodeStatus{Addresses: node.Status.Addresses}}
	small.Name, small.ResourceVersion = node.Name, node.ResourceVersion
	return small, nil
}

var errNotRegistered = errors.New("the node has no address or pod range yet")

func (n Network) sync(nodes cache.Store) error {
	var self member
	var peers []member
	for _, node := range nodes.List() {
		if m := n.memberOf(node.(*corev1.Node)); m.name == n.NodeName {
			self = m
		} else {
			peers = append(peers, m)
		}
	}
	if len(self.ips) == 0 || len(self.pods) == 0 {
		return errNotRegistered
	}
	device, err := ensureVXLAN(self)
	if err != nil {
		return err
	}
	if err := ensureRules(n.Pods, podRules); err != nil {
		return err
	}
	// One bad peer must not keep this node's own pods from starting.
	return errors.Join(syncPeers(device, self, peers), writeCNIConfig(n.CNIConfigDir, self.pods, device.Attrs().MTU))
}

// Remove undoes what Run set up. It does nothing where Run never ran.
func Remove(cniConfigDir string) error {
	err := os.Remove(cniConfigPath(cniConfigDir))
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, deleteLink(vxlanName), deleteLink(bridgeName), os.RemoveAll(leaseDir), removeChains(podChains))
}
