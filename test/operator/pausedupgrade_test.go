package operator

import (
	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func testPausedUpgrade(w *world, v *planes.View) {
	t := v.T
	minor := upstream.Kubernetes(t).Minor(-1)
	former := "v" + minor + ".1"
	old := w.serve(v, "--tenant-image="+former+"=example.test/nacelle:former")
	v.Set("acme", "type: Hosted, version: %s", former)
	v.Holds("acme", api.Configured)
	before := statefulSet(v, "acme").Spec.Template
	old.stop(t)
	plane := v.Holds("acme", api.Configured)
	plane.Status.Initialization.ControlPlaneInitialized = new(true) // only a tenant with data is upgraded in two steps
	want.NoError(t, v.Status().Update(t.Context(), plane))

	w.serve(v)
	v.Set("acme", "type: Hosted, version: %s", w.version)
	v.Expect("acme", api.Upgrading, api.ReasonReplacingImage)
	first := statefulSet(v, "acme").Spec.Template
	v.Set("acme", "type: Hosted, version: %s, hosted: {kubernetesVersion: '%s'}", w.version, minor)
	v.Expect("acme", api.Upgrading, api.ReasonVersionHeld, "remove it to go on")
	want.Equal(t, statefulSet(v, "acme").Spec.Template, first) // it has a hash of the agent's image

	v.Set("acme", "type: Hosted, version: %s", former)
	v.Expect("acme", api.Upgrading, api.ReasonNotUpgrading)
	want.Equal(t, statefulSet(v, "acme").Spec.Template, before)
}
