// Package bootstrap is the control plane's side of joining: what a new node
// reads, what it may do, and which certificates it gets.
package bootstrap

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
)

// RBAC returns the rights of tokens, nodes and agents. It has none of kubeadm's
// auto-approve bindings: with them, upstream's approver would let a token become any node.
func RBAC() []managed.Object {
	tokens, nodes, agents := managed.Group(cluster.BootstrapGroup), managed.Group(cluster.NodeGroup), managed.Group(cluster.AgentGroup)
	get := []string{"get"}
	return slices.Concat(
		managed.GrantConfigMap("kubeadm:bootstrap-signer-clusterinfo", metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo, get, managed.User(user.Anonymous)),
		managed.GrantConfigMap("kubeadm:nodes-kubeadm-config", metav1.NamespaceSystem, kubeadmConfigMap, get, tokens, nodes),
		managed.GrantConfigMap("kubeadm:kubelet-config", metav1.NamespaceSystem, kubeletConfigMap, get, tokens, nodes),
		managed.GrantConfigMap("nacelle:config", metav1.NamespaceSystem, cluster.SettingsConfigMap, []string{"get", "list", "watch"}, tokens, agents),
		managed.Grant("kubeadm:get-nodes", []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: get}}, tokens),
		managed.Grant("nacelle:download", []rbacv1.PolicyRule{{NonResourceURLs: []string{cluster.BinaryPath, cluster.BinaryInfoPath}, Verbs: get}}, tokens, agents),
		managed.Grant("nacelle:tunnel", []rbacv1.PolicyRule{{NonResourceURLs: []string{cluster.TunnelPath, cluster.ForwardPath}, Verbs: get}}, agents),
		[]managed.Object{
			managed.Bind("kubeadm:kubelet-bootstrap", "system:node-bootstrapper", tokens),
			managed.Bind("kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", managed.User(cluster.KubeletClientUser)),
			managed.Bind("nacelle:node-proxier", "system:node-proxier", agents),
		},
	)
}
