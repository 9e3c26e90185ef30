package controllers

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	managerapp "k8s.io/controller-manager/app"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// The node IPAM controller refuses to start while any Node has a pod range outside the cluster's, and then no new node gets
// a range. Once it is running, it only logs an error for such a Node. So this file gives it a client that leaves those ranges
// out of the list of nodes that it reads at its start. It could never allocate them anyway.

// ipamClients builds the clients of the node IPAM controller.
type ipamClients struct {
	clientBuilder
	pods cluster.Ranges
}

func (c ipamClients) Client(name string) (kubernetes.Interface, error) {
	client, err := c.clientBuilder.Client(name)
	return ipamClient{client, c.pods}, err
}

type ipamClient struct {
	kubernetes.Interface
	pods cluster.Ranges
}

func (c ipamClient) CoreV1() coreclient.CoreV1Interface {
	return ipamCore{c.Interface.CoreV1(), c.pods}
}

type ipamCore struct {
	coreclient.CoreV1Interface
	pods cluster.Ranges
}

func (c ipamCore) Nodes() coreclient.NodeInterface {
	return ipamNodes{c.CoreV1Interface.Nodes(), c.pods}
}

type ipamNodes struct {
	coreclient.NodeInterface
	pods cluster.Ranges
}

// List returns the nodes, without the pod ranges that are outside the cluster's.
func (c ipamNodes) List(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	nodes, err := c.NodeInterface.List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range nodes.Items {
		spec := &nodes.Items[i].Spec
		spec.PodCIDRs = spec.PodCIDRs[:countFitting(spec.PodCIDRs, c.pods)]
	}
	return nodes, nil
}

// countFitting returns how many of a node's ranges come before the first that is outside the cluster's range at the same position.
func countFitting(nodeRanges []string, pods cluster.Ranges) int {
	for i, text := range nodeRanges {
		nodeRange, err := netip.ParsePrefix(text)
		if err != nil || i >= len(pods) || !pods[i].Overlaps(nodeRange) {
			return i
		}
	}
	return len(nodeRanges)
}

// NodeRangeWarnings returns warnings that name the nodes whose pod range isn't inside the cluster's, and those that have none.
func (c *Controllers) NodeRangeWarnings(nodes []*corev1.Node) []string {
	ipamEnabled := managerapp.IsControllerEnabled(names.NodeIpamController, nil, c.manager.Generic.Controllers)
	if !c.manager.KubeCloudShared.AllocateNodeCIDRs || !ipamEnabled {
		return nil
	}
	return nodeRangeWarnings(nodes, c.config.Network.Pods)
}

func nodeRangeWarnings(nodes []*corev1.Node, pods cluster.Ranges) (warnings []string) {
	var outside, without []string
	for _, node := range nodes {
		switch ranges := node.Spec.PodCIDRs; {
		case len(ranges) == 0 && time.Since(node.CreationTimestamp.Time) > startTimeout:
			without = append(without, node.Name)
		case !liesInside(cluster.PodRanges(node), pods):
			outside = append(outside, fmt.Sprintf("%s (%s)", node.Name, strings.Join(ranges, ",")))
		}
	}
	if len(outside) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"These nodes have a pod range outside --pod-cidr %s, so their pods may be unreachable: %s. "+
				"Delete each Node and join it again, or widen --pod-cidr.", pods, joinFirstTen(outside)))
	}
	if len(without) > 0 {
		warnings = append(warnings, fmt.Sprintf("These nodes got no pod range, so they may not run pods: %s. "+
			"Other nodes may have used up --pod-cidr %s; delete the Nodes that are gone, or widen it.", joinFirstTen(without), pods))
	}
	return warnings
}

func joinFirstTen(nodes []string) string { return strings.Join(nodes[:min(len(nodes), 10)], ", ") }

// liesInside reports whether each of a node's ranges is entirely inside the cluster's range at the same position.
func liesInside(nodeRanges, pods cluster.Ranges) bool {
	for i, nodeRange := range nodeRanges {
		if i >= len(pods) || !pods[i].Overlaps(nodeRange) || nodeRange.Bits() < pods[i].Bits() {
			return false
		}
	}
	return true
}
