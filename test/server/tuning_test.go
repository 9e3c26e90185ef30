package server

import (
	"slices"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

// This is the counterpart of TestSavings: it looks for the signs that upstream's own code runs.
// It turns tuning off the way `make test-untuned` does, so it also shows that the target tests what it claims to.
func TestTuningOffRunsUpstreamsCode(t *testing.T) {
	wantText(t, readFile(t, "../../Makefile"), localserver.TuningVariable+"=false")
	t.Setenv(localserver.TuningVariable, "false")
	s := localserver.New(t, "--verbosity=2")
	s.Env = []string{heapSampling}
	s.Start(t)
	admin := s.Admin(t)

	t.Run("each resource has its own connection to etcd", func(t *testing.T) {
		if count := countEtcdConnections(t, admin); count < 20 {
			t.Errorf("there are only %d connections", count)
		}
	})
	t.Run("upstream's watch cache runs", func(t *testing.T) { wantText(t, getWithQuery(t, admin, "/metrics"), upstreamsCacheMetric) })
	t.Run("the controllers and the API server each watch pods", func(t *testing.T) {
		eventually(t, "two watches", func() error {
			counts := countPodWatches(t, admin)
			return unless(slices.Equal(counts, []string{"2"}), "got %q", counts)
		})
	})
	t.Run("the OpenAPI definitions stay in memory", func(t *testing.T) {
		if definitions, all := countHeapSamples(t, admin, definitionFunctions); definitions < maxDefinitionSamples {
			t.Errorf("only %d of %d samples are definitions", definitions, all)
		}
	})
	t.Run("upstream's post-start hooks create the defaults", func(t *testing.T) {
		wantText(t, s.Log(t), "created clusterrole.rbac.authorization.k8s.io/cluster-admin", "created PriorityClass system-node-critical")
	})
	t.Run("the identity lease is renewed every few seconds", func(t *testing.T) {
		const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
		type leaseList struct {
			Items []struct{ Spec struct{ RenewTime string } }
		}
		renewals := map[string]bool{}
		eventually(t, "a renewal", func() error {
			list := getWithQuery(t, admin, leases, "labelSelector", "apiserver.kubernetes.io/identity")
			for _, lease := range decode[leaseList](t, list).Items {
				renewals[lease.Spec.RenewTime] = true
			}
			return unless(len(renewals) > 1, "saw only %v", renewals)
		})
	})
	t.Run("nothing is reported as a fallback", func(t *testing.T) { wantNoLine(t, s.Log(t), skippedSpeedup) })
	t.Run("a pod that has ended leaves room for the next", func(t *testing.T) { checkEndedPodLeavesRoom(t, admin) })
}
