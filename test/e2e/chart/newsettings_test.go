//go:build lab

package chart

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// A pod of the first release reads the new ConfigMap if it restarts, and refuses a key that it doesn't know.
func TestTemplatePassesNewSettingsAsVariables(t *testing.T) {
	plain := acme("").render(t)
	for values, variable := range map[string]corev1.EnvVar{
		"kubernetesVersion: '1.36'":             {Name: "NACELLE_KUBERNETES_VERSION", Value: "1.36"},
		"cluster: {workerUpgrades: auto}":       {Name: "NACELLE_WORKER_UPGRADES", Value: "auto"},
		"cluster: {workerMaxUnavailable: 2}":    {Name: "NACELLE_WORKER_MAX_UNAVAILABLE", Value: "2"},
		"cluster: {tuning: false}":              {Name: "NACELLE_TUNING", Value: "false"},
		"cluster: {serviceAccountKeyType: rsa}": {Name: "NACELLE_SERVICE_ACCOUNT_KEY_TYPE", Value: "rsa"},
		"cluster: {networkPolicy: true}":        {Name: "NACELLE_NETWORK_POLICY", Value: "true"},
		"cluster: {networkPolicy: false}":       {Name: "NACELLE_NETWORK_POLICY", Value: "false"},
		"cluster: {metricsServer: true}":        {Name: "NACELLE_METRICS_SERVER", Value: "true"},
		"cluster: {localStorage: true}":         {Name: "NACELLE_LOCAL_STORAGE", Value: "true"},
		"backups: {allowRemote: true}":          {Name: "NACELLE_SNAPSHOT_ALLOW_REMOTE", Value: "true"},
		"cluster: {nodeLoadBalancer: true}":     {Name: "NACELLE_NODE_LOAD_BALANCER", Value: "true"},
	} {
		changed := acme(values).render(t)
		want.Equal(t, changed["ConfigMap/acme"], plain["ConfigMap/acme"])
		for i, container := range podOf(t, changed).Spec.Containers {
			want.Equal(t, slices.Contains(container.Env, variable), true)
			want.Equal(t, len(container.Env), len(podOf(t, plain).Spec.Containers[i].Env)+1)
		}
	}
}
