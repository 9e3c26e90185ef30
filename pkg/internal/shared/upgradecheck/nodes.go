package upgradecheck

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	// maxKubeletSkew is how many minor versions a kubelet may be behind the API.
	maxKubeletSkew = 3
	// withoutContainerd1 is the version in which the kubelet ends its support for runtimes that lack CRI's RuntimeConfig
	// call, which came with containerd 2. The kubelet announces it in the metric kubelet_cri_losing_support.
	withoutContainerd1 cluster.Minor = 38
)

// CheckNode adds findings if the node's kubelet is too old for the next version, or its container runtime for the next kubelet.
func (r *Report) CheckNode(node *corev1.Node) {
	info := node.Status.NodeInfo
	if kubelet := cluster.MinorOf(info.KubeletVersion); kubelet != 0 && kubelet+maxKubeletSkew < r.Next {
		r.Findings = append(r.Findings, NewFinding(Kubelet, node.Name,
			"The kubelet is %s, and Kubernetes %s needs at least %s; upgrade the node", kubelet, r.Next, r.Next-maxKubeletSkew))
	}
	version, isContainerd := strings.CutPrefix(info.ContainerRuntimeVersion, "containerd://")
	if isContainerd && strings.HasPrefix(strings.TrimPrefix(version, "v"), "1.") && r.Next >= withoutContainerd1 {
		r.Findings = append(r.Findings, NewFinding(Runtime, node.Name,
			"The node has containerd %.40q, and kubelets from %s on support only containerd 2; upgrade containerd before the kubelet",
			version, withoutContainerd1))
	}
}
