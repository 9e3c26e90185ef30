package agent

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// watchSettings watches the ConfigMap in which the cluster publishes its settings and CAs, until ctx ends. For each
// version it stores the CAs in a.trust and calls trustChanged, then saves the settings and calls settingsChanged.
// Once the settings say that the server can upgrade nodes, it also starts to follow upgrades, over the same connection.
func (a *agent) watchSettings(ctx context.Context, settingsChanged, trustChanged func()) {
	if !waitForCertificate(ctx, host.AgentCert) {
		return
	}
	var followUpgrades sync.Once
	_ = lifecycle.Retry(ctx, "Following the cluster's settings", 10*time.Second, func(ctx context.Context) error {
		client, err := host.Client(a.Endpoint, host.AgentCert)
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
			// If the CAs can't be parsed, keep the previous ones. The sidecar will soon fix the ConfigMap.
			if trust, err := cluster.ParseTrust([]byte(configMap.Data[cluster.TrustKey])); err == nil {
				a.trust.Store(&trust)
				trustChanged()
			}
			settings, err := cluster.ParseSettings([]byte(configMap.Data[cluster.SettingsKey]))
			if err != nil {
				return false, err
			}
			if a.ownsKubelet && settings.NodeUpgrades {
				followUpgrades.Do(func() { go a.upgrades.Run(ctx, client) })
			}
			err = host.SaveSettings(settings)
			settingsChanged()
			return false, err
		})
		return err
	})
}
