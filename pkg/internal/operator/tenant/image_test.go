package tenant

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAnEarlierPatchGetsTheOperatorsImage(t *testing.T) {
	const own, earlier = "v1.37.10", "v1.37.2"
	tenant := newTenant(t)
	tenant.factory.ownVersion = own
	plan := func(spec api.ControlPlaneSpec) (*revision, error) {
		next, _, err := tenant.plan(Request{Spec: spec}, cluster.Endpoint{Host: "a.test", Port: 6443}, time.Now())
		return next, err
	}
	wantImage := func(spec api.ControlPlaneSpec, image string) *revision {
		t.Helper()
		next, err := plan(spec)
		want.NoError(t, err)
		want.Equal(t, next.Image, image)
		return next
	}
	unchanged := api.ControlPlaneSpec{Version: earlier}
	tenant.factory.images = map[string]string{own: "new", earlier: "old"}
	running := wantImage(unchanged, "old")

	delete(tenant.factory.images, earlier)
	wantImage(unchanged, "new")
	for _, version := range []string{"v1.37.11", "v1.36.2", "v1.38.0", "v2.37.0"} {
		_, err := plan(api.ControlPlaneSpec{Version: version})
		want.Error(t, err, "no image for Kubernetes "+version)
	}

	t.Log("Running pods get it only with a rollout. Naming the true patch then replaces none.")
	tenant.last = running
	want.Equal(t, wantImage(unchanged, "old").Pods, running.Pods)
	asking := unchanged
	asking.Rollout.After = metav1.NewTime(time.Now().Add(-time.Hour))
	tenant.last = wantImage(asking, "new")
	asking.Version = own
	want.Equal(t, wantImage(asking, "new").Pods, tenant.last.Pods)
}
