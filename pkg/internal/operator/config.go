package operator

import (
	"fmt"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// Config is what the operator's installer decides.
type Config struct {
	kubeconfig, namespace, watchFilter string
	image                              string
	tenantImages, hostGrants           []pair
	moveGrants                         []string
	clusterctlConfig                   string
	probeInterval, tokenRenewal        time.Duration
	leaderElect                        bool
	healthListen, metricsListen        string
	verbosity                          int
}

type pair struct{ key, value string }

// Declare declares the settings.
func (c *Config) Declare(set *config.Set) {
	config.Value(set, &c.kubeconfig, "kubeconfig", "", "`file` that reaches the cluster, when the operator isn't a pod of it", config.Path)
	config.Value(set, &c.image, "image", "", "`image` of tenants that ask for "+version.Kubernetes, config.Text)
	config.List(set, &c.tenantImages, "tenant-image", "images for other Kubernetes versions, as `VERSION=IMAGE`", parsePair("VERSION=IMAGE"))
	config.List(set, &c.hostGrants, "allow-host", "let Host control planes of a namespace have a ClusterRole, as `NAMESPACE=ROLE`", parsePair("NAMESPACE=ROLE"))
	config.List(set, &c.moveGrants, "allow-move", "let a NacelleMove move this `namespace`", config.Text)
	config.Value(set, &c.clusterctlConfig, "clusterctl-config", "", "clusterctl's configuration `file`, by which a NacelleMove installs providers", config.Path)
	config.Value(set, &c.probeInterval, "probe-interval", "30s", "`duration` between two looks at each control plane", config.Duration(time.Second))
	config.Value(set, &c.tokenRenewal, "token-renewal", "7d", "`age` at which Host and External tokens are replaced; they last four times as long", config.Duration(time.Second))
	config.Value(set, &c.namespace, "namespace", "", "serve only the control planes of this `namespace`", config.Text)
	config.Value(set, &c.watchFilter, "watch-filter", "", "serve only those whose label cluster.x-k8s.io/watch-filter has this `value`", config.Text)
	config.Bool(set, &c.leaderElect, "leader-elect", false, "work only while holding a lease in the pod's namespace")
	config.Value(set, &c.healthListen, "health-listen", "", "`address` that serves /healthz and /readyz", cluster.ParseListen)
	config.Value(set, &c.metricsListen, "metrics-listen", "", "`address` that serves /metrics", cluster.ParseListen)
	logging.Declare(set, &c.verbosity)
}

func parsePair(form string) func(string) (pair, error) {
	return func(text string) (pair, error) {
		key, value, found := strings.Cut(text, "=")
		if !found || key == "" || value == "" {
			return pair{}, fmt.Errorf("found %q, want %s", text, form)
		}
		return pair{key, value}, nil
	}
}

// images returns the image for each version that has one.
func (c *Config) images() map[string]string {
	images := map[string]string{}
	if c.image != "" {
		images[version.Kubernetes] = c.image
	}
	for _, image := range c.tenantImages {
		images["v"+strings.TrimPrefix(image.key, "v")] = image.value
	}
	return images
}
