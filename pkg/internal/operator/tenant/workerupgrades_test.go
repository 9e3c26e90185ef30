package tenant

import (
	"strings"
	"testing"
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestWorkerUpgradesAreInTheConfigOnlyIfTheyDifferFromTheDefault(t *testing.T) {
	workerKeys := func(settings api.ClusterSettings) (lines string) {
		spec := api.ControlPlaneSpec{Version: "v1.37.0"}
		spec.Hosted.Cluster = settings
		next, _, err := newTenant(t).plan(spec, cluster.Endpoint{Host: "a.test", Port: 6443}, time.Now())
		want.NoError(t, err)
		for line := range strings.Lines(next.Pods.Config["nacelle.yaml"] + "\n") {
			if strings.HasPrefix(line, "worker") {
				lines += line
			}
		}
		return lines
	}
	want.Equal(t, workerKeys(api.ClusterSettings{}), "")
	want.Equal(t, workerKeys(api.ClusterSettings{WorkerUpgrades: "manual", WorkerMaxUnavailable: 1}), "")
	want.Equal(t, workerKeys(api.ClusterSettings{WorkerUpgrades: "auto", WorkerMaxUnavailable: 3}),
		"workerMaxUnavailable: 3\nworkerUpgrades: auto\n")
}
