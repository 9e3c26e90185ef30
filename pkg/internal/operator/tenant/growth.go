package tenant

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/volumeclaim"
)

// storageValues is the chart's value storage. The operator finds initialSize itself, as Helm does with lookup.
type storageValues struct {
	api.Storage
	InitialSize api.Size `json:"initialSize,omitempty"`
}

// planStorage returns the size for the StatefulSet's claim template if the volumes are to be larger than that, and otherwise "".
// Once a volume is bound, it refuses another StorageClass or a smaller size. The CRD can't enforce that, because a tenant move may
// change both.
func (t *Tenant) planStorage(ctx context.Context, storage api.Storage) (initialSize api.Size, err error) {
	wanted, err := t.wantedVolume(storage)
	if err != nil {
		return "", err
	}
	template, differs := t.differingVolume(wanted)
	if t.statefulSet != nil {
		applied := volume{volumeclaim.Larger(template.size, volumeclaim.Wanted(t.statefulSet)), template.class}
		switch {
		case applied.equal(wanted) && differs:
			return t.spell(template.size), nil
		case applied.equal(wanted) || template.size.IsZero():
			return "", nil
		}
	}
	claims, err := t.listClaims(ctx)
	claims = slices.DeleteFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return !mayHoldData(claim) })
	if err != nil || len(claims) == 0 {
		return "", err
	}
	present := volume{volumeclaim.Larger(template.size, volumeclaim.InUse(claims...)), template.class}
	switch {
	case t.statefulSet != nil && present.class != wanted.class:
		return "", condition.New(api.ReasonInvalidSpec,
			"hosted.storage asks for %s, but the pods have %s; %w", wanted, present, ErrStorageFixed)
	case wanted.size.Cmp(present.size) < 0:
		return "", condition.New(api.ReasonInvalidSpec,
			"hosted.storage.size is %s, but the volumes have %s and can't shrink; %w", &wanted.size, &present.size, ErrStorageFixed)
	case t.statefulSet == nil:
		template.size = smallestVolume(claims, wanted.size)
	}
	if template.size.Equal(wanted.size) {
		return "", nil
	}
	return t.spell(template.size), nil
}

// smallestVolume returns the least capacity of the bound claims, or limit if that is less.
func smallestVolume(claims []corev1.PersistentVolumeClaim, limit resource.Quantity) resource.Quantity {
	for _, claim := range claims {
		if claim.Status.Phase == corev1.ClaimBound && !volumeclaim.Holds(claim, limit) {
			limit = *claim.Status.Capacity.Storage()
		}
	}
	return limit
}

// spell returns the claim template's size as the pods were rendered with it. The API turns 1.5Gi into 1536Mi, and that other
// text in the pods' configuration would replace them.
func (t *Tenant) spell(size resource.Quantity) api.Size {
	var applied struct{ Storage storageValues }
	if t.last != nil && json.Unmarshal(t.last.Values, &applied) == nil {
		text := cmp.Or(applied.Storage.InitialSize, applied.Storage.Size, t.factory.defaultSize)
		if parsed, err := resource.ParseQuantity(string(text)); err == nil && parsed.Equal(size) {
			return text
		}
	}
	return api.Size(size.String())
}

// CheckStorage returns an error unless the first replica can have that storage. It is for the target of a tenant move, which
// may have a volume from an earlier time. It changes nothing.
func (t *Tenant) CheckStorage(ctx context.Context, storage api.Storage) error {
	initialSize, err := t.planStorage(ctx, storage)
	if err != nil || initialSize == "" {
		return err
	}
	_, progress, err := t.growClaims(ctx, storage, 1, client.DryRunAll)
	if err == nil && progress != nil && progress.Failed {
		return condition.New(api.ReasonMoveRefused, "in the target cluster, %s", progress.Message)
	}
	return err
}

// growVolumes takes the next step to grow the volumes, and returns an error until the servers use the new size.
//
// The sidecars would raise the claims' requests too. But a pod may not run, as while a restore waits for space, or may have an
// image that is too old.
func (t *Tenant) growVolumes(ctx context.Context, spec api.ControlPlaneSpec) error {
	replicas := int(*cmp.Or(spec.Replicas, new(int32(1))))
	wanted, err := t.wantedVolume(spec.Hosted.Storage)
	if err != nil || replicas == 0 {
		return err
	}
	claims, progress, err := t.growClaims(ctx, spec.Hosted.Storage, replicas)
	inUse := volumeclaim.InUse(claims...)
	switch {
	case err != nil:
		return condition.New(api.ReasonStorageNotGrown, "reading the claims in order to grow them: %w", err)
	case progress != nil && progress.Failed:
		return condition.New(api.ReasonStorageNotGrown, "%s", progress.Message)
	case progress != nil:
		return condition.New(api.ReasonGrowingStorage, "%s", progress.Message)
	case inUse.Cmp(wanted.size) < 0:
		return condition.New(api.ReasonGrowingStorage, "the volumes have grown to %s, but no pod has raised its quota yet; "+
			"if the pods run an image that is older than the operator, replace them with spec.rollout.after", &wanted.size)
	}
	return nil
}

func (t *Tenant) growClaims(
	ctx context.Context, storage api.Storage, replicas int, options ...client.PatchOption,
) (claims []corev1.PersistentVolumeClaim, progress *volumeclaim.Progress, err error) {
	wanted, err := t.wantedVolume(storage)
	if err != nil {
		return nil, nil, err
	}
	for ordinal := range replicas {
		var claim corev1.PersistentVolumeClaim
		key := client.ObjectKey{Namespace: t.release.Namespace, Name: volumeclaim.Name(t.release.Name, ordinal)}
		if err := t.cluster.Get(ctx, key, &claim); err == nil {
			claims = append(claims, claim)
		} else if !apierrors.IsNotFound(err) {
			return nil, nil, err
		}
	}
	patch := func(ctx context.Context, claim *corev1.PersistentVolumeClaim, patch []byte) error {
		return t.cluster.Patch(ctx, claim.DeepCopy(), client.RawPatch(types.MergePatchType, patch), options...)
	}
	return claims, volumeclaim.GrowAll(ctx, claims, replicas, wanted.size, patch), nil
}

// CheckGrowth returns why the volumes don't yet have the size that the last Apply asked for, or nil. That holds back no other
// change.
func (t *Tenant) CheckGrowth() error { return t.growthErr }
