// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func hostedIn(kubeconfig string) *api.Hosting {
	return &api.Hosting{KubeconfigSecret: api.SecretKey{Name: kubeconfig, Key: valueKey}}
}

// runningPlane returns a Hosted control plane that is ready to be moved.
func runningPlane(hosting *api.Hosting) *api.NacelleControlPlane {
	plane := &api.NacelleControlPlane{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: api.ControlPlaneKind},
		ObjectMeta: named("acme"),
		Spec:       api.ControlPlaneSpec{Type: api.Hosted, Hosting: hosting},
		Status: api.ControlPlaneStatus{
			Endpoint: "acme.test:6443", Initialization: api.Initialization{ControlPlaneInitialized: new(true)},
		},
	}
	placement.Record{Current: placement.Place{Hosting: hosting}}.Put(plane)
	return plane
}

func TestWhichControlPlanesCanMove(t *testing.T) {
	for refusal, change := range map[string]func(*api.NacelleControlPlane){
		"":                             func(*api.NacelleControlPlane) {},
		"another cluster":              func(plane *api.NacelleControlPlane) { plane.Spec.Type = api.Host },
		"where its hosting says":       func(plane *api.NacelleControlPlane) { plane.Spec.Hosting = hostedIn("east") },
		"to be up":                     func(plane *api.NacelleControlPlane) { plane.Status.Initialization = api.Initialization{} },
		"which the target can't reach": func(plane *api.NacelleControlPlane) { plane.Status.Endpoint = "ncp-acme.fleet.svc:6443" },
		"is damaged":                   func(plane *api.NacelleControlPlane) { plane.Annotations["nacelle.io/placement"] = "{" },
		"a NacelleRollout to finish":   func(plane *api.NacelleControlPlane) { plane.Annotations["nacelle.io/taken-by"] = "{}" },
		"objects outside this namespace": func(plane *api.NacelleControlPlane) {
			outside := api.HookObject{Target: api.TargetHosting, Namespace: "other"}
			plane.Status.Hooks = []api.HookStatus{{Name: "cni", Objects: []api.HookObject{outside}}}
		},
	} {
		plane := runningPlane(nil)
		change(plane)
		want.Error(t, checkPlanes([]api.NacelleControlPlane{*plane}), refusal)
	}
}

func rehost(t *testing.T, plan rehosting, plane *api.NacelleControlPlane) (copied api.NacelleControlPlane, err error) {
	t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(plane)
	want.NoError(t, err)
	object := &unstructured.Unstructured{Object: fields}
	err = plan.apply(object)
	want.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &copied))
	return copied, err
}

// If a copy's spec.hosting and its placement record disagreed, the target's operator would start a tenant move.
func TestACopyNamesItsPodsPlaceAsTheTargetSeesIt(t *testing.T) {
	plan := rehosting{source: hostedIn("source"), target: []api.Hosting{*hostedIn("target")}}
	for _, place := range []struct{ before, after *api.Hosting }{
		{nil, hostedIn("source")}, {hostedIn("target"), nil}, {hostedIn("third"), hostedIn("third")},
	} {
		copied, err := rehost(t, plan, runningPlane(place.before))
		want.NoError(t, err)
		want.Equal(t, copied.Spec.Hosting, place.after)
		record, err := placement.Of(&copied)
		want.NoError(t, err)
		want.Equal(t, record.Settled(copied.Spec), true)
	}

	edited := runningPlane(nil)
	edited.Spec.Hosting = hostedIn("third")
	_, err := rehost(t, plan, edited)
	want.Error(t, err, "was changed during the move")
	_, rollsBack := errors.AsType[terminalError](err)
	want.Equal(t, rollsBack, true)
}
