package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
)

// copiedByAnnotation holds a move's UID, on what it has made in the target.
const copiedByAnnotation = "nacelle.io/copied-by"

var (
	planeKind   = api.GroupVersion.WithKind(api.ControlPlaneKind).GroupKind()
	clusterKind = clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind).GroupKind()
	classKind   = clusterv1.GroupVersion.WithKind(clusterv1.ClusterClassKind).GroupKind()
)

func kindOf(object api.MovedObject) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
}

func describe(object api.MovedObject) string { return object.Kind + " " + object.Name }

// has goes by no version, since clusterctl takes that from whichever reference it meets first.
func has(objects []api.MovedObject, kind schema.GroupKind, name string) bool {
	return slices.ContainsFunc(objects, func(object api.MovedObject) bool { return object.Name == name && kindOf(object).GroupKind() == kind })
}

// missingFrom returns those of objects that others lacks.
func missingFrom(others, objects []api.MovedObject) []api.MovedObject {
	return slices.DeleteFunc(slices.Clone(objects), func(object api.MovedObject) bool { return has(others, kindOf(object).GroupKind(), object.Name) })
}

func staying(objects []api.MovedObject) []api.MovedObject {
	return slices.DeleteFunc(slices.Clone(objects), func(object api.MovedObject) bool { return !object.Stays })
}

func objectNamed(namespace string, name api.MovedObject) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kindOf(name))
	object.SetNamespace(namespace)
	object.SetName(name.Name)
	return object
}

// read returns nil for an object that doesn't exist.
func (p *pass) read(ctx context.Context, cluster client.Client, name api.MovedObject) (*unstructured.Unstructured, error) {
	object := objectNamed(p.move.Namespace, name)
	if err := cluster.Get(ctx, p.key(name.Name), object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

func (p *pass) isCopy(object metav1.Object) bool {
	return object.GetAnnotations()[copiedByAnnotation] == string(p.move.UID)
}

// mayReplace also allows the kubeconfig that a control plane has published beside its pods, in the cluster that it returns to.
func (p *pass) mayReplace(existing, incoming metav1.Object) bool {
	owner := access.OwnerOf(existing)
	return p.isCopy(existing) || owner.Name != "" && owner == access.OwnerOf(incoming) && len(existing.GetOwnerReferences()) == 0
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func isPausable(object api.MovedObject) bool {
	return slices.Contains([]schema.GroupKind{clusterKind, classKind, planeKind}, kindOf(object).GroupKind())
}

func isPaused(object *unstructured.Unstructured) bool {
	_, annotated := object.GetAnnotations()[clusterv1.PausedAnnotation]
	paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused")
	return annotated || paused
}

// setPaused does the Clusters last, as they wake everything else.
func (p *pass) setPaused(ctx context.Context, cluster client.Client, objects []api.MovedObject, paused bool) error {
	annotation, field := "null", "null"
	if paused {
		annotation, field = `""`, "true"
	}
	for _, name := range slices.Backward(objects) {
		if !isPausable(name) {
			continue
		}
		patch := mergePatch(`{"metadata":{"annotations":{%q:%s}}}`, clusterv1.PausedAnnotation, annotation)
		if kindOf(name).GroupKind() == clusterKind {
			patch = mergePatch(`{"spec":{"paused":%s}}`, field)
		}
		if err := cluster.Patch(ctx, objectNamed(p.move.Namespace, name), patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s: %w", describe(name), err)
		}
	}
	return nil
}

// discard deletes an object as clusterctl does, so that no provider takes down what it stands for.
// Unlike clusterctl it keeps the other annotations, and so a pause.
func discard(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) error {
	namespaced, err := cluster.IsObjectNamespaced(object)
	if err == nil && !namespaced { // the status that names it may have been edited
		err = errors.New("it is outside the namespace")
	}
	if err == nil {
		err = cluster.Patch(ctx, object, mergePatch(`{"metadata":{"annotations":{%q:""}}}`, clusterctlv1.DeleteForMoveAnnotation))
	}
	if err == nil {
		err = cluster.Delete(ctx, object)
	}
	if err == nil && len(object.GetFinalizers()) > 0 {
		err = cluster.Patch(ctx, object, mergePatch(`{"metadata":{"finalizers":[]}}`))
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", describe(nameOf(object)), err)
	}
	return nil
}
