// Package owned keeps one control plane's objects in one cluster. It knows them by
// their labels, touches no others, and writes only what is missing or was changed.
package owned

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/manifest"
)

const (
	// FieldManager is the operator, to a server-side apply.
	FieldManager = "nacelle-operator"
	partLabel    = "nacelle.io/part"
)

// ErrForeign means that a name is taken by an object of someone else's.
var ErrForeign = errors.New("it exists, and wasn't made for this control plane")

// Part tells apart the sets of objects that one control plane has.
type Part string

// Ref names an object.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

// RefTo returns an object's Ref.
func RefTo(object client.Object) Ref {
	return Ref{object.GetObjectKind().GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

type digest = [sha256.Size]byte

// applied is what was last sent, and which fields that left to the operator.
type applied struct{ sent, held digest }

// Objects is for one goroutine at a time.
type Objects struct {
	client.Client
	owner access.Owner
	cache client.Reader
	last  map[Ref]applied
}

// In returns the owner's view of a cluster. cache may be nil; it holds the metadata of some kinds, to save requests.
func In(cluster client.Client, cache client.Reader, owner access.Owner) *Objects {
	return &Objects{Client: cluster, cache: cache, owner: owner, last: map[Ref]applied{}}
}

// Owns reports whether the object belongs to that part of the control plane.
func (o *Objects) Owns(part Part, object metav1.Object) bool {
	return access.OwnerOf(object) == o.owner && object.GetLabels()[partLabel] == string(part)
}

func (o *Objects) labels(part Part) map[string]string {
	labels := o.owner.Labels()
	labels[partLabel] = string(part)
	return labels
}

// EnsureBuiltIn is Ensure for an object of a built-in kind.
func (o *Objects) EnsureBuiltIn(ctx context.Context, part Part, typed runtime.Object) (Ref, error) {
	object, err := manifest.From(typed)
	if err != nil {
		return Ref{}, err
	}
	return RefTo(object), o.Ensure(ctx, part, object)
}

// Ensure applies the object, unless it is as it was last applied.
func (o *Objects) Ensure(ctx context.Context, part Part, object *unstructured.Unstructured) error {
	if err := o.ensure(ctx, part, object.DeepCopy()); err != nil {
		return fmt.Errorf("%s: %w", RefTo(object), err)
	}
	return nil
}

func (o *Objects) ensure(ctx context.Context, part Part, object *unstructured.Unstructured) error {
	labels, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "labels")
	if err != nil {
		return err
	}
	all := map[string]string{}
	maps.Copy(all, labels)
	maps.Copy(all, o.labels(part))
	object.SetLabels(all)
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	ref, sent := RefTo(object), sha256.Sum256(body)

	found := metadataOf(object.GroupVersionKind())
	key := client.ObjectKeyFromObject(object)
	if o.cache != nil && o.cache.Get(ctx, key, found) == nil && o.last[ref] == (applied{sent, heldFields(found)}) {
		return nil
	}
	found = metadataOf(object.GroupVersionKind())
	switch err := o.Get(ctx, key, found); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case !o.Owns(part, found):
		return ErrForeign
	case o.last[ref] == applied{sent, heldFields(found)}:
		return nil
	}
	if err := o.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(FieldManager), client.ForceOwnership); err != nil {
		return err
	}
	o.last[ref] = applied{sent, heldFields(object)}
	return nil
}

// heldFields changes when anyone edits or removes a field that the operator set, since the operator then
// no longer manages it. A status, or a field that someone adds, leaves it as it is.
func heldFields(object metav1.Object) digest {
	held := []byte(object.GetUID())
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
			// Decoded and encoded again, as the order of keys depends on the way that the object came.
			var fields map[string]any
			text, _ := json.Marshal(entry.FieldsV1)
			_ = json.Unmarshal(text, &fields)
			text, _ = json.Marshal(fields)
			held = append(held, text...)
		}
	}
	return sha256.Sum256(held)
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}

// Remove deletes the object if it is the part's own.
func (o *Objects) Remove(ctx context.Context, part Part, ref Ref) error {
	mapping, err := o.RESTMapper().RESTMapping(ref.GroupKind)
	if err == nil {
		found := metadataOf(mapping.GroupVersionKind)
		err = o.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, found)
		if err == nil && o.Owns(part, found) && found.DeletionTimestamp == nil {
			found.SetGroupVersionKind(mapping.GroupVersionKind)
			err = o.Delete(ctx, found, client.Preconditions{UID: &found.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		}
	}
	if err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return fmt.Errorf("removing %s: %w", ref, err)
	}
	delete(o.last, ref)
	return nil
}
