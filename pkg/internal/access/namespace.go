package access

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// RootCAName is the ConfigMap in which every namespace has its cluster's CA. Its UID tells one cluster's namespace from another's.
const RootCAName = "kube-root-ca.crt"

// PodSecurityLabels returns those that give another namespace the same level.
func PodSecurityLabels(namespace *corev1.Namespace) map[string]string {
	levels := map[string]string{}
	for key, value := range namespace.Labels {
		if strings.HasPrefix(key, "pod-security.kubernetes.io/") {
			levels[key] = value
		}
	}
	return levels
}
