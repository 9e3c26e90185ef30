package managementmove

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/rollout"
)

func (s *scope) planes(ctx context.Context) ([]api.NacelleControlPlane, error) {
	var planes api.NacelleControlPlaneList
	err := s.Source.List(ctx, &planes, client.InNamespace(s.move.Namespace))
	return planes.Items, err
}

// placesOf returns the places where a control plane has pods. Only a Hosted control plane has any.
func placesOf(plane *api.NacelleControlPlane) []*placement.Place {
	record, err := placement.Of(plane)
	if err != nil || plane.Spec.Type != api.Hosted { // checkPlanes reports the error
		return nil
	}
	return record.Places()
}

// secretsOf returns the names of the kubeconfig Secrets that the control planes refer to. The target's operator will
// need them.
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

// checkPlanes checks that each control plane is in a state in which it can move.
func checkPlanes(planes []api.NacelleControlPlane) error {
	for _, plane := range planes {
		record, err := placement.Of(&plane)
		switch {
		case err != nil:
			return fmt.Errorf("control plane %s: %w", plane.Name, err)
		case plane.Spec.Type == api.Host:
			return fmt.Errorf("control plane %s is of type Host and stands for this cluster, so a move would make it another cluster; "+
				"replace it with an External one", plane.Name)
		case !record.Settled(plane.Spec):
			return fmt.Errorf("waiting for the pods of control plane %s to be where its hosting says", plane.Name)
		case rollout.HasTaken(&plane):
			return fmt.Errorf("waiting for a NacelleRollout to finish with control plane %s", plane.Name)
		case plane.Status.Initialization.ControlPlaneInitialized == nil ||
			meta.IsStatusConditionTrue(plane.Status.Conditions, api.RollingOut):
			return fmt.Errorf("waiting for control plane %s to be up, and not rolling out", plane.Name)
		case plane.Spec.Type == api.Hosted && strings.Contains(plane.Status.Endpoint, ".svc:"):
			return fmt.Errorf("control plane %s has the endpoint %s, which the target can't reach", plane.Name, plane.Status.Endpoint)
		}
		for _, hook := range slices.Concat(plane.Status.Hooks, plane.Status.SelectedHooks) {
			outside := func(object api.HookObject) bool {
				return object.Target == api.TargetHosting && object.Namespace != plane.Namespace
			}
			if plane.Spec.Type == api.Hosted && plane.Spec.Hosting == nil && slices.ContainsFunc(hook.Objects, outside) {
				return fmt.Errorf("hook %s of control plane %s has objects outside this namespace, where the target will have no rights",
					hook.Name, plane.Name)
			}
		}
	}
	return nil
}
