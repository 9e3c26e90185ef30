package agent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// followSettings keeps each version of the cluster's settings and of its CAs, and says so, until ctx ends.
func (a *agent) followSettings(ctx context.Context, changed, trustChanged func()) {
	if !awaitCertificate(ctx, worker.AgentCert) {
		return
	}
	_ = lifecycle.Retry(ctx, "Following the cluster's settings", 10*time.Second, func(ctx context.Context) error {
		client, err := worker.Client(a.Endpoint, worker.AgentCert)
		if err != nil {
			return err
		}
		source := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "configmaps", metav1.NamespaceSystem,
			fields.OneTermEqualSelector("metadata.name", cluster.SettingsConfigMap))
		_, err = watchtools.UntilWithSync(ctx, source, &corev1.ConfigMap{}, nil, func(event watch.Event) (bool, error) {
			configMap, ok := event.Object.(*corev1.ConfigMap)
			if !ok || event.Type == watch.Deleted {
				return false, nil
			}
			if trust, err := cluster.ParseTrust([]byte(configMap.Data[cluster.TrustKey])); err == nil { // or the sidecar is about to mend it
				a.trust.Store(&trust)
				trustChanged()
			}
			settings, err := cluster.ParseSettings([]byte(configMap.Data[cluster.SettingsKey]))
			if err != nil {
				return false, err
			}
			defer changed()
			return false, worker.SaveSettings(settings)
		})
		return err
	})
}
