package operator

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// Config holds the operator's settings.
type Config struct {
	kubeconfig, namespace, watchFilter string
	image                              string
	ownPod                             types.NamespacedName
	tenantImages, hostGrants           []pair
	moveGrants                         []string
	rolloutGrants                      []pair
	clusterctlConfig                   string
	probeInterval, tokenRenewal        time.Duration
	leaderElect                        bool
	healthListen, metricsListen        string
	verbosity                          int
}

// pair is a flag value of the form KEY=VALUE.
type pair struct{ key, value string }

// Declare adds the operator's settings to the set.
func (c *Config) Declare(set *config.Set) {
	config.Value(set, &c.kubeconfig, "kubeconfig", "",
		"kubeconfig `file` of the cluster to manage, when the operator does not run as a pod in it", config.Path)
	config.Value(set, &c.image, "image", "",
		"`image` for tenants that ask for the operator's version of Kubernetes (default: the operator's own)", config.Text)
	config.Value(set, &c.ownPod.Name, "own-pod", "",
		"`name` of the operator's pod; the operator reads from it its own image, and the settings that a NacelleMove copies", config.Text)
	config.Value(set, &c.ownPod.Namespace, "own-namespace", "", "`namespace` of the operator's pod", config.Text)
	config.List(set, &c.tenantImages, "tenant-image",
		"images for other Kubernetes versions, as `VERSION=IMAGE`", parsePair("VERSION=IMAGE"))
	config.List(set, &c.hostGrants, "allow-host",
		"allow the Host control planes of a namespace to use a ClusterRole, as `NAMESPACE=ROLE`", parsePair("NAMESPACE=ROLE"))
	config.List(set, &c.moveGrants, "allow-move", "allow a NacelleMove to move this `namespace`", config.Text)
	config.List(set, &c.rolloutGrants, "allow-rollout",
		"allow the NacelleRollouts of one namespace to upgrade the control planes of another, or with * of all, as `FROM=TO`",
		parsePair("FROM=TO"))
	config.Value(set, &c.clusterctlConfig, "clusterctl-config", "",
		"clusterctl configuration `file` that a NacelleMove uses to install providers", config.Path)
	config.Value(set, &c.probeInterval, "probe-interval", "30s",
		"`duration` between two health probes of each control plane", config.Duration(time.Second))
	config.Value(set, &c.tokenRenewal, "token-renewal", "7d",
		"`age` at which the tokens of Host and External control planes are replaced; they are valid four times as long",
		config.Duration(time.Second))
	config.Value(set, &c.namespace, "namespace", "", "manage only the control planes in this `namespace`", config.Text)
	config.Value(set, &c.watchFilter, "watch-filter", "",
		"manage only the objects whose label cluster.x-k8s.io/watch-filter has this `value`", config.Text)
	config.Bool(set, &c.leaderElect, "leader-elect", false, "use leader election, with a Lease in the pod's namespace")
	config.Value(set, &c.healthListen, "health-listen", "", "`address` on which to serve /healthz and /readyz", cluster.ParseListen)
	config.Value(set, &c.metricsListen, "metrics-listen", "", "`address` on which to serve /metrics", cluster.ParseListen)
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

// images returns the tenant image for each Kubernetes version that the operator has one for.
func (c *Config) images() map[string]string {
	images := map[string]string{}
	if c.image != "" {
		images[version.WithoutSuffix(version.Kubernetes)] = c.image
	}
	for _, image := range c.tenantImages {
		images["v"+strings.TrimPrefix(image.key, "v")] = image.value
	}
	return images
}
