package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
)

func (p *pass) planes(ctx context.Context) ([]api.NacelleControlPlane, error) {
	var planes api.NacelleControlPlaneList
	err := p.Source.List(ctx, &planes, client.InNamespace(p.move.Namespace))
	return planes.Items, err
}

// placesOf returns where a control plane has pods, which for any but a Hosted one is nowhere.
func placesOf(plane *api.NacelleControlPlane) []*placement.Place {
	record, err := placement.Of(plane)
	if err != nil || plane.Spec.Type != api.Hosted { // checkPlanes reports the error
		return nil
	}
	return record.Places()
}

// secretsOf returns the kubeconfigs that the target's operator will need.
func secretsOf(planes []api.NacelleControlPlane) (names []string) {
	for _, plane := range planes {
		if external := plane.Spec.External; external != nil {
			names = append(names, external.KubeconfigSecret.Name)
		}
		for _, place := range placesOf(&plane) {
			if place.Hosting != nil {
				names = append(names, place.Hosting.KubeconfigSecret.Name)
			}
		}
	}
	return names
}

func checkPlanes(planes []api.NacelleControlPlane) error {
	for _, plane := range planes {
		record, err := placement.Of(&plane)
		switch {
		case err != nil:
			return fmt.Errorf("control plane %s: %w", plane.Name, err)
		case plane.Spec.Type == api.Host:
			return fmt.Errorf("control plane %s is the cluster that the object is in, so a move would make it another cluster; replace it with an External one", plane.Name)
		case !record.Settled(plane.Spec):
			return fmt.Errorf("waiting for the pods of control plane %s to be where its hosting says", plane.Name)
		case plane.Status.Initialization.ControlPlaneInitialized == nil || meta.IsStatusConditionTrue(plane.Status.Conditions, api.RollingOut):
			return fmt.Errorf("waiting for control plane %s to be up, and not rolling out", plane.Name)
		case plane.Spec.Type == api.Hosted && strings.Contains(plane.Status.Endpoint, ".svc:"):
			return fmt.Errorf("control plane %s has the endpoint %s, which the target can't reach", plane.Name, plane.Status.Endpoint)
		}
		for _, hook := range plane.Status.Hooks {
			outside := func(made api.HookObject) bool {
				return made.Target == api.TargetHosting && made.Namespace != plane.Namespace
			}
			if plane.Spec.Type == api.Hosted && plane.Spec.Hosting == nil && slices.ContainsFunc(hook.Objects, outside) {
				return fmt.Errorf("hook %s of control plane %s has objects outside this namespace, where the target will have no rights", hook.Name, plane.Name)
			}
		}
	}
	return nil
}

// rehosting says how the target's operator names the places of Hosted pods.
type rehosting struct {
	// source is nil unless a control plane has pods there.
	source *api.Hosting
	// target lists the hostings that are the target's own namespace.
	target []api.Hosting
}

func (p *pass) planRehosting(ctx context.Context, planes []api.NacelleControlPlane) (plan rehosting) {
	for _, plane := range planes {
		for _, place := range placesOf(&plane) {
			if place.Hosting == nil {
				plan.source = &api.Hosting{KubeconfigSecret: api.SecretKey{Name: p.ownName("source"), Key: valueKey}}
			} else if p.isTarget(ctx, *place.Hosting) {
				plan.target = append(plan.target, *place.Hosting)
			}
		}
	}
	return plan
}

// isTarget looks for the very same object by both ways. A cluster that doesn't answer is another, as the target does.
func (p *pass) isTarget(ctx context.Context, hosting api.Hosting) bool {
	credential, err := p.kubeconfigIn(ctx, hosting.KubeconfigSecret)
	if err != nil || hosting.Namespace != "" && hosting.Namespace != p.move.Namespace {
		return false
	}
	other, err := p.connect(credential)
	if err != nil {
		return false
	}
	defer other.connection.Close()
	var there, inTarget corev1.ConfigMap
	return errors.Join(other.Get(ctx, p.key(access.RootCAName), &there), p.target.Get(ctx, p.key(access.RootCAName), &inTarget)) == nil && there.UID == inTarget.UID
}

func (r rehosting) rename(hosting *api.Hosting) *api.Hosting {
	if hosting == nil {
		return r.source
	} else if slices.Contains(r.target, *hosting) {
		return nil
	}
	return hosting
}

// apply rewrites a copy of a Hosted control plane. It leaves alone the fields that this version doesn't know.
func (r rehosting) apply(object *unstructured.Unstructured) error {
	var plane api.NacelleControlPlane
	if object.GroupVersionKind().GroupKind() != planeKind {
		return nil
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &plane); err != nil || plane.Spec.Type != api.Hosted {
		return err
	}
	record, err := placement.Of(&plane)
	if err != nil || !record.Settled(plane.Spec) {
		return hopeless{errors.Join(err, fmt.Errorf("the hosting of control plane %s was changed during the move", plane.Name))}
	}
	for _, place := range record.Places() {
		place.Hosting = r.rename(place.Hosting)
	}
	record.RolledBack = nil // generations start anew
	record.Put(&plane)
	object.SetAnnotations(plane.Annotations)
	if unstructured.RemoveNestedField(object.Object, "spec", "hosting"); record.Current.Hosting == nil {
		return nil
	}
	hosting, err := runtime.DefaultUnstructuredConverter.ToUnstructured(record.Current.Hosting)
	return errors.Join(err, unstructured.SetNestedMap(object.Object, hosting, "spec", "hosting"))
}
