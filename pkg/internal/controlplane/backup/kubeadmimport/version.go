package kubeadmimport

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
)

// kubeletSkew is the number of minor versions by which a kubelet may be older than the API.
const kubeletSkew = 3

const fixVersion = "Fix it with `kubeadm init phase upload-config kubeadm`, and save the snapshot again"

var errNoVersion = errors.New("kube-system/kubeadm-config names no kubernetesVersion\n" + fixVersion)

// servedVersion returns the full version that kubeadm's API server served. It fails unless this binary can serve that too.
func servedVersion(from kubeadm.ClusterConfiguration) (string, error) {
	served := strings.TrimPrefix(from.KubernetesVersion, "ci/")
	if cluster.MinorOf(served) == 0 {
		return "", fmt.Errorf("kube-system/kubeadm-config: kubernetesVersion %.32q is not a version of Kubernetes\n%s", served, fixVersion)
	}
	if flag := from.APIServer.ExtraArgs.Last(emulatedFlag); flag != "" {
		var emulated cluster.Minor
		if err := emulated.UnmarshalText([]byte(strings.TrimPrefix(flag, "kube="))); err != nil {
			return "", fmt.Errorf("kube-system/kubeadm-config: %s: %w\n%s", emulatedFlag, err, fixVersion)
		}
		served = emulated.ServedBy(served)
	}
	const mismatch = "the snapshot was written by Kubernetes %s, and this Nacelle serves %s to %s\n"
	switch minor := cluster.MinorOf(served); {
	case minor > cluster.EmbeddedMinor:
		return "", fmt.Errorf(mismatch+"Import it with a Nacelle of Kubernetes %s or later",
			served, cluster.OldestMinor, cluster.EmbeddedMinor, minor)
	case minor < cluster.OldestMinor:
		return "", fmt.Errorf(mismatch+"Upgrade the cluster to %[2]s with kubeadm first, or import it with a Nacelle that serves %[4]s",
			served, cluster.OldestMinor, cluster.EmbeddedMinor, minor)
	}
	return served, nil
}

// chooseVersion decides which minor version the imported cluster serves. It keeps its own, with one exception: a cluster that is
// one behind the binary rises to it, as in any upgrade of Nacelle, if all its kubelets allow that.
func (c *conversion) chooseVersion(served string, nodes []corev1.Node) error {
	own := cluster.MinorOf(served)
	c.versions = cluster.Versions{KubernetesVersion: served}
	tooOld, _ := kubeletsOutOfSkew(nodes, cluster.EmbeddedMinor)
	serves := cluster.EmbeddedMinor
	if own+1 < serves || own < serves && len(tooOld) > 0 {
		serves, c.versions.Chosen = own, own
	}
	tooOld, tooNew := kubeletsOutOfSkew(nodes, serves)
	if len(tooNew) > 0 && own+1 < cluster.EmbeddedMinor {
		// kubeadm upgrades kubelets last. So its configuration is stale, and a newer version may have written the data.
		return fmt.Errorf("kube-system/kubeadm-config says Kubernetes %s, but these nodes have a newer kubelet: %q\n"+
			"Finish the upgrade with kubeadm, or correct kubernetesVersion there, and save the snapshot again", own, tooNew)
	}
	if unsupported := slices.Concat(tooOld, tooNew); len(unsupported) > 0 {
		c.warn("Kubernetes %s supports kubelets from %s to %[1]s, and these nodes have another: %[3]q",
			serves, serves-kubeletSkew, unsupported)
	}
	return nil
}

// kubeletsOutOfSkew returns the names of the nodes whose kubelet an API of the given version doesn't support.
func kubeletsOutOfSkew(nodes []corev1.Node, api cluster.Minor) (tooOld, tooNew []string) {
	for _, node := range nodes {
		switch kubelet := cluster.MinorOf(node.Status.NodeInfo.KubeletVersion); {
		case kubelet > api:
			tooNew = append(tooNew, node.Name)
		case kubelet != 0 && kubelet+kubeletSkew < api:
			tooOld = append(tooOld, node.Name)
		}
	}
	return tooOld, tooNew
}

// describeVersion tells the user which version the imported cluster will serve.
func describeVersion(versions cluster.Versions) string {
	switch own := versions.Minor(); {
	case versions.Chosen != 0:
		return fmt.Sprintf("The cluster will keep serving Kubernetes %s, until you raise that with --kubernetes-version", own)
	case own < cluster.EmbeddedMinor:
		return fmt.Sprintf("The cluster will rise from Kubernetes %s to %s, unless its first start has --kubernetes-version %[1]s",
			own, cluster.EmbeddedMinor)
	default:
		return fmt.Sprintf("The cluster will keep serving Kubernetes %s", own)
	}
}
