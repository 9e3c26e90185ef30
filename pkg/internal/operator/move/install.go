package move

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/chart"
	"github.com/nacelle-k8s/nacelle/pkg/internal/hook"
)

var (
	release        = chart.Release{Name: "operator", Namespace: "nacelle-system", Service: "Helm"}
	operatorLabels = client.MatchingLabels{"app.kubernetes.io/name": "nacelle-operator"}
)

// OperatorValues are those of the operator's chart that a target takes over.
type OperatorValues struct {
	Image         string            `json:"image"`
	TenantImages  map[string]string `json:"tenantImages,omitempty"`
	ProbeInterval string            `json:"probeInterval"`
	AllowMove     []string          `json:"allowMove"`
}

func (p *pass) install(ctx context.Context) error {
	for _, step := range []func(context.Context) error{p.reach, p.ensureProviders, p.ensureOperator, p.awaitControllers, p.copyHooks} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func annotate(object *unstructured.Unstructured, key, value string) {
	named := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&named, key, value)
	object.SetAnnotations(named.Annotations)
}

// ensureOperator applies the chart so that `helm upgrade --install` can take it over.
func (p *pass) ensureOperator(ctx context.Context) error {
	var running appsv1.DeploymentList
	if err := p.target.List(ctx, &running, operatorLabels); err != nil || len(running.Items) > 0 {
		return err
	}
	given := p.Operator
	if given.AllowMove = []string{p.move.Namespace}; given.Image == "" {
		return errors.New("the target has no operator, and this one wasn't told its own image; install the chart nacelle-operator there")
	}
	values, valuesErr := json.Marshal(given)
	operator, chartErr := chart.Operator()
	if err := errors.Join(valuesErr, chartErr); err != nil {
		return err
	}
	objects, err := operator.Render(release, values)
	if err := errors.Join(err, client.IgnoreAlreadyExists(p.target.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release.Namespace}}))); err != nil {
		return err
	}
	// The Deployment goes last, as it says that all is there.
	last := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == "Deployment" })
	for _, object := range slices.Concat(objects[:last], objects[last+1:], objects[last:last+1]) {
		annotate(object, "meta.helm.sh/release-name", release.Name)
		annotate(object, "meta.helm.sh/release-namespace", release.Namespace)
		err := unstructured.SetNestedField(object.Object, release.Service, "metadata", "labels", "app.kubernetes.io/managed-by")
		if err := errors.Join(err, p.target.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("helm"), client.ForceOwnership)); err != nil {
			return fmt.Errorf("installing the operator's %s: %w", describe(nameOf(object)), err)
		}
	}
	return nil
}

func (p *pass) awaitControllers(ctx context.Context) error {
	for _, which := range []client.ListOption{client.HasLabels{clusterv1.ProviderNameLabel}, operatorLabels} {
		var deployments appsv1.DeploymentList
		if err := p.target.List(ctx, &deployments, which); err != nil {
			return err
		}
		for _, deployment := range deployments.Items {
			if *deployment.Spec.Replicas > 0 && deployment.Status.AvailableReplicas == 0 {
				return fmt.Errorf("waiting for Deployment %s/%s in the target, which needs a node and its image", deployment.Namespace, deployment.Name)
			}
		}
	}
	return nil
}

// copyHooks gives the target those that the control planes use and it lacks, for this namespace alone.
func (p *pass) copyHooks(ctx context.Context) error {
	planes, err := p.planes(ctx)
	for _, plane := range planes {
		for _, use := range plane.Spec.Hooks {
			var source api.NacelleHook
			if err := p.Source.Get(ctx, client.ObjectKey{Name: use.Name}, &source); apierrors.IsNotFound(err) || err == nil && !hook.Allows(source.Spec, plane.Namespace) {
				continue
			} else if err != nil {
				return err
			}
			source.ObjectMeta, source.Spec.AllowedNamespaces = metav1.ObjectMeta{Name: use.Name}, []string{plane.Namespace}
			var theirs api.NacelleHook
			if err := errors.Join(client.IgnoreAlreadyExists(p.target.Create(ctx, &source)), p.target.Get(ctx, client.ObjectKey{Name: use.Name}, &theirs)); err != nil {
				return fmt.Errorf("copying NacelleHook %s: %w", use.Name, err)
			} else if !hook.Allows(theirs.Spec, plane.Namespace) {
				return fmt.Errorf("the target's NacelleHook %s must have %s among its allowedNamespaces", use.Name, plane.Namespace)
			}
		}
	}
	return err
}
