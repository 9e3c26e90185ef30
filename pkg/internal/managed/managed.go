// Package managed keeps a list of Kubernetes objects as Nacelle wants them.
package managed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

const (
	label        = "nacelle.io/managed"
	fieldManager = "nacelle"
)

// Object is a built-in Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Set is what should exist, in the order of making it, and what should not.
type Set struct{ Present, Absent []Object }

// Add puts objects among those that should exist if wanted, or else among those that should not.
func (s *Set) Add(wanted bool, objects ...Object) {
	if wanted {
		s.Present = append(s.Present, objects...)
	} else {
		s.Absent = append(s.Absent, objects...)
	}
}

// Meta names an object. A cluster-scoped one has no namespace.
func Meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// resourceOf also fills in the object's kind, which an apply needs.
func resourceOf(object Object) schema.GroupVersionResource {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		panic(err) // not a built-in type
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	return resource
}

const objectTimeout = 20 * time.Second

// Reconcile makes the cluster agree with the set. One object that fails doesn't hold up the others.
func (s Set) Reconcile(ctx context.Context, client metadata.Interface) error {
	var problems []error
	each := func(objects []Object, do func(context.Context, metadata.ResourceInterface, Object) error) {
		for _, object := range objects {
			resource := resourceOf(object)
			ctx, cancel := context.WithTimeout(ctx, objectTimeout)
			if err := do(ctx, client.Resource(resource).Namespace(object.GetNamespace()), object); err != nil {
				problems = append(problems, fmt.Errorf("%s %s: %w", resource.Resource, object.GetName(), err))
			}
			cancel()
		}
	}
	each(s.Present, apply)
	each(s.Absent, remove)
	return errors.Join(problems...)
}

// apply owns only the fields that the object sets, so others' additions stay.
func apply(ctx context.Context, resource metadata.ResourceInterface, object Object) error {
	labels := map[string]string{label: "true"}
	maps.Copy(labels, object.GetLabels())
	object.SetLabels(labels)
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	patch := func() error {
		_, err := resource.Patch(ctx, object.GetName(), types.ApplyPatchType, body,
			metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
		return err
	}
	err = patch()
	if isImmutable(err) { // someone made it anew, with another role or address
		if err := resource.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); err != nil {
			return err
		}
		return patch()
	}
	return err
}

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && (strings.Contains(err.Error(), "immutable") ||
		strings.Contains(err.Error(), "cannot change roleRef") || strings.Contains(err.Error(), "may not change once set"))
}

// remove spares an object of the same name that isn't ours, such as the user's own DNS.
func remove(ctx context.Context, resource metadata.ResourceInterface, object Object) error {
	found, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err == nil && found.Labels[label] != "" {
		err = resource.Delete(ctx, object.GetName(), *metav1.NewPreconditionDeleteOptions(string(found.UID)))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Watch calls changed whenever an object that should exist is edited or deleted, until ctx ends.
func (s Set) Watch(ctx context.Context, client metadata.Interface, changed func()) error {
	factory := metadatainformer.NewFilteredSharedInformerFactory(client, 0, metav1.NamespaceAll,
		func(options *metav1.ListOptions) { options.LabelSelector = label })
	watched := map[schema.GroupVersionResource]bool{}
	for _, object := range s.Present {
		watched[resourceOf(object)] = true
	}
	for resource := range watched {
		if _, err := factory.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() }, // it may have been edited before the watch began
			DeleteFunc: func(any) { changed() },
			UpdateFunc: func(before, after any) {
				if !onlyStatusChanged(before.(metav1.Object), after.(metav1.Object)) {
					changed()
				}
			},
		}); err != nil {
			return err
		}
	}
	factory.Start(ctx.Done())
	return nil
}

func onlyStatusChanged(before, after metav1.Object) bool {
	return after.GetGeneration() != 0 && after.GetGeneration() == before.GetGeneration()
}
