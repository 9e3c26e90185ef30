package cluster

import "strings"

const (
	// AdminUser is the user in the admin's kubeconfig.
	AdminUser = "admin"
	// AdminGroupPrefix begins the name of the admin's group, which changes with each rotation of the admin's kubeconfig.
	AdminGroupPrefix = "nacelle:admins:"
)

// IsSystemName reports whether the name of a user or a group is one of those that Kubernetes and Nacelle use for nodes
// and for their own parts. The prefix kube-apiserver also covers the certificates that kubeadm gives the API server.
func IsSystemName(name string) bool {
	return strings.HasPrefix(name, "system:") || strings.HasPrefix(name, "nacelle:") ||
		strings.HasPrefix(name, "kube-apiserver") || name == FrontProxyUser
}
