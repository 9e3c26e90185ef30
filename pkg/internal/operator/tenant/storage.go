package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/deploy/charts"
	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

// ErrStorageFixed means that the spec asks for a smaller size or another StorageClass than that of a bound volume.
var ErrStorageFixed = errors.New("a volume is bound, so only a move can change that")

func defaultStorageSize() (api.Size, error) {
	text, err := fs.ReadFile(charts.Tenant, "nacelle/values.yaml")
	if err != nil {
		return "", err
	}
	var defaults struct{ Storage api.Storage }
	err = yaml.Unmarshal(text, &defaults)
	return defaults.Storage.Size, err
}

// volume is the size and the StorageClass that a claim requests. An empty class stands for the cluster's default.
type volume struct {
	size  resource.Quantity
	class string
}

func volumeOf(claim corev1.PersistentVolumeClaim) volume {
	return volume{size: claim.Spec.Resources.Requests[corev1.ResourceStorage], class: ptr.Deref(claim.Spec.StorageClassName, "")}
}

func (v volume) equal(other volume) bool { return v.size.Equal(other.size) && v.class == other.class }

func (v volume) String() string {
	if v.class == "" {
		return v.size.String() + " of the default StorageClass"
	}
	return fmt.Sprintf("%s of StorageClass %q", v.size.String(), v.class)
}

func (t *Tenant) wantedVolume(storage api.Storage) (volume, error) {
	size, err := resource.ParseQuantity(string(cmp.Or(storage.Size, t.factory.defaultSize)))
	if err != nil {
		return volume{}, condition.New(api.ReasonInvalidSpec, "hosted.storage.size: %w", err)
	}
	return volume{size: size, class: storage.ClassName}, nil
}

// differingVolume returns the volume that the StatefulSet requests, and whether that differs from wanted. Without a
// StatefulSet, nothing differs.
func (t *Tenant) differingVolume(wanted volume) (present volume, differs bool) {
	if t.statefulSet == nil || len(t.statefulSet.Spec.VolumeClaimTemplates) == 0 {
		return volume{}, false
	}
	present = volumeOf(t.statefulSet.Spec.VolumeClaimTemplates[0])
	return present, !present.equal(wanted)
}

func (t *Tenant) isDataClaim(name string) bool {
	return regexp.MustCompile(`^data-` + regexp.QuoteMeta(t.release.Name) + `-[0-9]+$`).MatchString(name)
}

// listClaims returns the replicas' claims. Like the StatefulSet controller, it finds them by name, because a claim that a
// user created may lack the labels.
func (t *Tenant) listClaims(ctx context.Context) ([]corev1.PersistentVolumeClaim, error) {
	var all corev1.PersistentVolumeClaimList
	if err := t.cluster.List(ctx, &all, client.InNamespace(t.release.Namespace)); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all.Items, func(claim corev1.PersistentVolumeClaim) bool { return !t.isDataClaim(claim.Name) }), nil
}

// mayHoldData reports whether a claim is bound, or is waiting for a particular volume, as a claim that is being restored
// does.
func mayHoldData(claim corev1.PersistentVolumeClaim) bool {
	spec := claim.Spec
	return spec.VolumeName != "" || spec.DataSource != nil || spec.DataSourceRef != nil || spec.Selector != nil
}

// replaceUnboundStorage deletes the StatefulSet if its storage differs from the spec's, and then its unbound claims,
// because the storage of neither can be updated. It returns an error until both are gone, and is safe to interrupt in
// between. initialSize is the result of planStorage.
func (t *Tenant) replaceUnboundStorage(ctx context.Context, spec api.HostedSpec, initialSize api.Size) error {
	spec.Storage.Size = cmp.Or(initialSize, spec.Storage.Size)
	wanted, err := t.wantedVolume(spec.Storage)
	if err != nil {
		return err
	}
	waiting := condition.New(api.ReasonReplacingStorage, "replacing the claims that never got a volume, to ask for %s", wanted)
	if _, differs := t.differingVolume(wanted); differs {
		t.cache.storageChanged = true
		if err := t.stop(ctx); err != nil {
			return err
		}
		return waiting
	}
	if t.statefulSet != nil {
		t.cache.storageChanged = false
		return nil
	}
	// If the tenant is initialized or reuses data, an unbound claim may be about to be bound to its old volume. Deleting it
	// could destroy that data.
	if !t.cache.storageChanged && (t.initialized || spec.ReuseData) {
		return nil
	}
	claims, err := t.listClaims(ctx)
	if err != nil {
		return err
	}
	madeByStatefulSet := labels.SelectorFromSet(labels.Set(t.selector()))
	outdated := slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		present := volumeOf(claim)
		if wanted.class == "" && !t.cache.storageChanged { // admission writes the default class into a claim
			present.class = ""
		}
		return mayHoldData(claim) || present.equal(wanted) || !madeByStatefulSet.Matches(labels.Set(claim.Labels))
	})
	if len(outdated) == 0 {
		t.cache.storageChanged = false
		return nil
	}
	for _, claim := range outdated {
		// The precondition protects a claim that was bound after it was listed.
		err := t.cluster.Delete(ctx, &claim, client.Preconditions{ResourceVersion: &claim.ResourceVersion})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return waiting
}

// describeUnboundClaim returns a suffix for a message, which names the claim that the pod is waiting for. It returns "" if
// there is no such claim. The scheduler's own message does not name the StorageClass.
func (t *Tenant) describeUnboundClaim(ctx context.Context, pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" {
		return ""
	}
	claims, _ := t.listClaims(ctx) // after an error, the message just lacks this detail
	for _, claim := range claims {
		if claim.Name == "data-"+pod.Name && claim.Spec.VolumeName == "" {
			return fmt.Sprintf(" (claim %s waits for %s)", claim.Name, volumeOf(claim))
		}
	}
	return ""
}
