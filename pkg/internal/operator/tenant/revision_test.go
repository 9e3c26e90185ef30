package tenant

import (
	"bytes"
	"strings"
	"testing"
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestOnlyTurningTuningOffReplacesThePods(t *testing.T) {
	tenant := newTenant(t)
	planWith := func(tuning *bool) *revision {
		spec := api.ControlPlaneSpec{Version: "v1.37.0"}
		spec.Hosted.Cluster.Tuning = tuning
		next, _, err := tenant.plan(Request{Spec: spec}, cluster.Endpoint{Host: "a.test", Port: 6443}, time.Now())
		want.NoError(t, err)
		return next
	}
	tenant.last = planWith(nil)
	// A released operator stored these same values, and a released server would refuse the key.
	want.Equal(t, strings.Contains(string(tenant.last.Values)+tenant.last.Pods.Config["nacelle.yaml"], "tuning"), false)
	want.Equal(t, planWith(new(true)).Pods, tenant.last.Pods)

	off := planWith(new(false)).Pods
	want.Equal(t, strings.Contains(string(off.Template), `{"name":"NACELLE_TUNING","value":"false"}`), true)
	want.Equal(t, bytes.Equal(off.Template, tenant.last.Pods.Template), false)
}
