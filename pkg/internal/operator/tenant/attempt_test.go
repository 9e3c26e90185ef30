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

func TestAnAttemptIsUndoneWithTheFormerImageAndTemplate(t *testing.T) {
	for name, version := range map[string]string{"the operator's image": "v1.37.0", "a patch": "v1.37.1"} {
		t.Run(name, func(t *testing.T) {
			tenant := newTenant(t)
			spec := api.ControlPlaneSpec{Version: "v1.37.0"}
			plan := func(version string, attempt Attempt) *revision {
				spec.Version = version
				endpoint := cluster.Endpoint{Host: "a.test", Port: 6443}
				next, _, err := tenant.planAttempt(Request{Spec: spec, Attempt: attempt}, endpoint, time.Now())
				want.NoError(t, err)
				return next
			}
			before := plan("v1.37.0", Attempt{})
			before.Pods.Template = bytes.Replace(before.Pods.Template, []byte(":120"), []byte(":77"), 1) // as an older chart had it
			tenant.last = before
			tenant.factory.images = map[string]string{"v1.37.0": "example.test/nacelle:2", "v1.37.1": "example.test/nacelle:2"}
			want.Equal(t, plan("v1.37.0", Attempt{ID: "a", Undo: true}), before)

			tried := plan(version, Attempt{ID: "a"})
			want.Equal(t, tried.Image, "example.test/nacelle:2")
			want.Equal(t, strings.Contains(string(tried.Pods.Template), ":77"), false)
			tenant.last = tried
			want.Equal(t, plan(version, Attempt{ID: "a"}), tried)
			kept := plan(version, Attempt{})
			want.Equal(t, kept.Pods, tried.Pods)
			want.Equal(t, kept.Before, nil)

			tenant.last = plan("v1.37.0", Attempt{ID: "a", Undo: true})
			want.Equal(t, tenant.last, before)
			want.Equal(t, plan("v1.37.0", Attempt{}), before)

			// The owner changes a setting during the soak.
			tenant.last, spec.Hosted.Cluster.Tuning = tried, new(false)
			tenant.last = plan(version, Attempt{ID: "a"})
			back := plan("v1.37.0", Attempt{ID: "a", Undo: true})
			want.Equal(t, back.Image, before.Image)
			want.Equal(t, strings.Contains(string(back.Pods.Template), "NACELLE_TUNING"), true)
		})
	}
}
