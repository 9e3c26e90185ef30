// Package manifests builds the objects that the sidecar maintains in a tenant's cluster: the ConfigMaps and RBAC rules
// that nodes need to join, the kubernetes Service, CoreDNS and the agent's DaemonSet. It also checks the health of the
// last two, which are called add-ons.
package manifests

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/objects"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

// RBAC returns the roles and bindings for bootstrap tokens, nodes and agents. It leaves out kubeadm's auto-approve
// bindings, with which kube-controller-manager would let any token become any node. Package csrapprover does the
// approving.
func RBAC() []objects.Object {
	tokens, agents := objects.Group(cluster.BootstrapGroup), objects.Group(cluster.AgentGroup)
	getPaths := func(paths ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{NonResourceURLs: paths, Verbs: []string{"get"}}}
	}
	read := []string{"get", "list", "watch"}
	return slices.Concat(
		kubeadm.JoinRBAC(),
		objects.GrantConfigMap("nacelle:config", metav1.NamespaceSystem, cluster.SettingsConfigMap, read, tokens, agents),
		objects.GrantConfigMap("nacelle:node-upgrade", metav1.NamespaceSystem, nodeupgrade.ConfigMap, read, agents),
		objects.Grant("nacelle:download", getPaths(cluster.BinaryPath, cluster.BinaryInfoPath, cluster.InstallScriptPath), tokens, agents),
		objects.Grant("nacelle:tunnel", getPaths(cluster.TunnelPath, cluster.ForwardPath), agents),
		[]objects.Object{
			objects.Bind("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", objects.User(cluster.KubeletClientUser)),
			objects.Bind("nacelle:node-proxier", "system:node-proxier", agents),
		},
	)
}
