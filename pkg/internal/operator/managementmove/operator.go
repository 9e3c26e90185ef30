package managementmove

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/chart"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
)

// release names the Helm release that can later adopt the operator that a move installs. See applyForHelmAdoption.
var release = chart.Release{Name: "operator", Namespace: "nacelle-system", Service: "Helm"}

// ensureOperator installs the operator's chart in a target that has no operator.
func (s *scope) ensureOperator(ctx context.Context) error {
	var running appsv1.DeploymentList
	if err := s.target.List(ctx, &running, installation.Labels); err != nil {
		return err
	}
	if len(running.Items) > 0 {
		return nil
	}
	values, err := s.operatorValues(ctx)
	if err != nil {
		return err
	}
	objects, err := renderOperator(values)
	if err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release.Namespace}}
	if err := s.target.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for _, name := range values.ImagePullSecrets {
		if err := s.copyPullSecret(ctx, name); err != nil {
			return fmt.Errorf("copying the operator's pull secret %s: %w", name, err)
		}
	}
	for _, object := range objects {
		if err := s.applyForHelmAdoption(ctx, object); err != nil {
			return fmt.Errorf("installing the operator's %s: %w", describe(nameOf(object)), err)
		}
	}
	return nil
}

// operatorValues returns the chart values that configure the target's operator like this one.
func (s *scope) operatorValues(ctx context.Context) (installation.Values, error) {
	values := s.Operator
	if s.OwnPod.Name != "" {
		own, err := installation.Find(ctx, s.Source, s.OwnPod)
		if err != nil {
			return values, fmt.Errorf("reading how this operator is installed: %w", err)
		}
		values, err = own.Complete(ctx, values)
		if err != nil {
			return values, err
		}
	}
	if values.Image == "" {
		return values, errors.New("the target has no operator, and this one wasn't told its own image; " +
			"install the chart nacelle-operator there")
	}
	// Drop the entry for the operator's own image. It would keep the target's tenants on that image after the operator
	// there is upgraded.
	if own := version.WithoutSuffix(version.Kubernetes); values.TenantImages[own] == values.Image {
		values.TenantImages = maps.Clone(values.TenantImages)
		delete(values.TenantImages, own)
	}
	values.AllowMove = []string{s.move.Namespace}
	// In the target, the namespaces that don't move may belong to other people.
	values.AllowRollout = slices.DeleteFunc(slices.Clone(values.AllowRollout), func(grant installation.RolloutGrant) bool {
		return grant.From != s.move.Namespace
	})
	if values.PriorityClassName == "" {
		return values, nil
	}
	err := s.target.Get(ctx, client.ObjectKey{Name: values.PriorityClassName}, &schedulingv1.PriorityClass{})
	if apierrors.IsNotFound(err) { // the target would refuse the pod
		values.PriorityClassName = ""
	}
	return values, client.IgnoreNotFound(err)
}

// renderOperator returns the objects of the operator's chart. The Deployment comes last, because a later reconcile
// takes its existence to mean that the installation is complete.
func renderOperator(values installation.Values) ([]*unstructured.Unstructured, error) {
	text, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	operator, err := chart.Operator()
	if err != nil {
		return nil, err
	}
	objects, err := operator.Render(release, text)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == "Deployment" })
	if values.Resources != nil {
		if err := setResources(objects[i], values.Resources); err != nil {
			return nil, err
		}
	}
	return slices.Concat(objects[:i], objects[i+1:], objects[i:i+1]), nil
}

// setResources replaces the requests and limits of the Deployment's only container.
func setResources(object *unstructured.Unstructured, resources *corev1.ResourceRequirements) error {
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment); err != nil {
		return err
	}
	container := deployment.Spec.Template.Spec.Containers[0]
	container.Resources = *resources
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&container)
	if err != nil {
		return err
	}
	return unstructured.SetNestedSlice(object.Object, []any{fields}, "spec", "template", "spec", "containers")
}

// copyPullSecret copies one of this operator's image pull secrets to the namespace of the target's operator, unless a
// Secret of that name is there. Like the kubelet, it skips a Secret that is missing or is not a registry login.
func (s *scope) copyPullSecret(ctx context.Context, name string) error {
	var secret corev1.Secret
	if err := s.Source.Get(ctx, client.ObjectKey{Namespace: s.OwnPod.Namespace, Name: name}, &secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	if secret.Type != corev1.SecretTypeDockerConfigJson && secret.Type != corev1.SecretTypeDockercfg {
		return nil
	}
	// Drop the labels and annotations. With them, a GitOps tool in the target could take the copy for its own and prune
	// it.
	secret.ObjectMeta = metav1.ObjectMeta{Namespace: release.Namespace, Name: name}
	return client.IgnoreAlreadyExists(s.target.Create(ctx, &secret))
}

// applyForHelmAdoption applies an object of the operator's chart with the label, annotations and field manager that
// Helm would give it.
//
// No Helm release exists at that point, because the operator doesn't link Helm and doesn't write Helm's private release
// records. So `helm list` shows nothing. The marks are there so that the user's first `helm upgrade --install operator`
// adopts the objects and creates the release. Helm refuses an existing object that lacks the label or the annotations,
// and its server-side apply would conflict with any other field manager.
func (s *scope) applyForHelmAdoption(ctx context.Context, object *unstructured.Unstructured) error {
	annotate(object, "meta.helm.sh/release-name", release.Name)
	annotate(object, "meta.helm.sh/release-namespace", release.Namespace)
	err := unstructured.SetNestedField(object.Object, release.Service, "metadata", "labels", "app.kubernetes.io/managed-by")
	if err != nil {
		return err
	}
	return s.target.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("helm"), client.ForceOwnership)
}
