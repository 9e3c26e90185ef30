package tenant

import (
	"strings"
	"testing"
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestThePodsOfAnUpgrade(t *testing.T) {
	tenant := newTenant(t)
	plan := func(version string, upgrade Upgrade) *revision {
		request := Request{Spec: api.ControlPlaneSpec{Version: version}, Upgrade: upgrade}
		next, _, err := tenant.plan(request, cluster.Endpoint{Host: "a.test", Port: 6443}, time.Now())
		want.NoError(t, err)
		return next
	}
	has := func(r *revision, text string) bool { return strings.Contains(string(r.Pods.Template), text) }
	before := plan("v1.37.0", Upgrade{})
	want.Equal(t, has(before, "NACELLE_KUBERNETES_VERSION"), false)
	tenant.last = before

	// A newer operator has no image for the former version.
	tenant.factory.images = map[string]string{"v1.38.0": "example.test/nacelle:2"}
	first := plan("v1.38.0", Upgrade{Served: 37, From: tenant.Running()})
	want.Equal(t, has(first, `{"name":"NACELLE_KUBERNETES_VERSION","value":"1.37"}`) && has(first, "nacelle:2"), true)
	// Pods of the former image can still read it, and the workers' agent keeps its image.
	want.Equal(t, first.Pods.Config, before.Pods.Config)
	tenant.last = first

	soaking := first.Upgrade
	soaking.ReadyAt = time.Now()
	tenant.last = plan("v1.38.0", soaking)
	want.Equal(t, tenant.last.Pods, first.Pods)
	want.Equal(t, tenant.last.Upgrade.ReadyAt, soaking.ReadyAt)
	want.Equal(t, plan("v1.37.0", Upgrade{}).Pods, before.Pods)

	paused := Request{Spec: api.ControlPlaneSpec{Version: "v1.38.0"}, Upgrade: soaking}
	paused.Spec.Hosted.KubernetesVersion = "1.37"
	held, _, err := tenant.plan(paused, first.Endpoint, time.Now())
	want.NoError(t, err)
	want.Equal(t, held.Pods, first.Pods)

	tenant.factory.images = map[string]string{"v1.38.0": "example.test/nacelle:untried", "v1.38.1": "example.test/nacelle:3"}
	want.Equal(t, plan("v1.38.1", soaking).Upgrade.ReadyAt, time.Time{})
	second := plan("v1.38.0", Upgrade{Served: 38})
	want.Equal(t, has(second, `"value":"1.38"`) && has(second, "nacelle:2"), true)
	want.Equal(t, strings.Contains(second.Pods.Config["nacelle.yaml"], "agentImage: example.test/nacelle:2"), true)
}
