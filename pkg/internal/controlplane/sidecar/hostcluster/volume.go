package hostcluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/volumeclaim"
)

// VolumeInputs holds what GrowVolume's result depends on, apart from the claims themselves, which the sidecar may not watch.
type VolumeInputs struct {
	wanted   string
	replicas int
	// ready falls when a replica loses its volume, and then gets a new claim of the template's size.
	ready int32
}

// VolumeInputs returns the present inputs. It makes no request.
func (t *Tenant) VolumeInputs() VolumeInputs {
	set := t.statefulSet.Load()
	return VolumeInputs{set.Annotations[volumeclaim.WantedAnnotation], int(*set.Spec.Replicas), set.Status.ReadyReplicas}
}

// TemplateSize returns the size in the StatefulSet's claim template in bytes, or 0 if it has none.
func (t *Tenant) TemplateSize() int64 {
	for _, template := range t.statefulSet.Load().Spec.VolumeClaimTemplates {
		if template.Name == "data" {
			return template.Spec.Resources.Requests.Storage().Value()
		}
	}
	return 0
}

// VolumeState is the result of GrowVolume.
type VolumeState struct {
	// Volume is for the server, and so for the tenant's admin.
	rundir.Volume
	// Detail is the Notice with the hosting cluster's own errors, for the sidecar's log.
	Detail string
}

// GrowVolume takes the next step to grow a replica's volume, and returns the size that its server may use. Once done is true,
// there is nothing to do until the VolumeInputs change. Package volumeclaim describes the steps.
func (t *Tenant) GrowVolume(ctx context.Context, ordinal int) (volume VolumeState, done bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	set := t.statefulSet.Load()
	wanted, replicas := volumeclaim.Wanted(set), max(int(*set.Spec.Replicas), ordinal+1)
	claims, err := t.readClaims(ctx, replicas)
	if apierrors.IsForbidden(err) && wanted.IsZero() { // the operator grants access to the claims only when they are to grow
		return volume, true, nil
	} else if err != nil {
		return volume, false, err
	}
	ownName, inUse := volumeclaim.Name(t.Name, ordinal), volumeclaim.InUse(claims...)
	// After a rollback of the chart, a new claim must still grow to the size that the others use.
	target := volumeclaim.Larger(wanted, inUse)
	index := slices.IndexFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == ownName })
	if target.IsZero() || index < 0 {
		return volume, true, nil
	}

	own, patch := claims[index], t.patchClaim(ownName)
	progress := volumeclaim.GrowAll(ctx, claims, replicas, target, patch)
	if progress == nil {
		inUse = target
	}
	volume.TooSmall = !volumeclaim.Holds(own, inUse)
	if recorded := volumeclaim.InUse(own); !volume.TooSmall && recorded.Cmp(inUse) < 0 {
		if err := volumeclaim.RecordInUse(ctx, own, inUse, patch); err != nil {
			return VolumeState{}, false, err
		}
	}
	volume.Bytes = min(inUse.Value(), own.Status.Capacity.Storage().Value())
	volume.Notice, volume.Detail = t.volumeNotice(progress, wanted, inUse)
	return volume, progress == nil, nil
}

func (t *Tenant) volumeNotice(progress *volumeclaim.Progress, wanted, inUse resource.Quantity) (notice, detail string) {
	switch {
	case progress != nil:
		const start = "Not all volumes have grown yet: "
		return start + progress.Notice + ".", start + progress.Message + "."
	case max(wanted.Value(), t.TemplateSize()) < inUse.Value():
		notice = fmt.Sprintf("The volumes have grown to %s and can't shrink, so the lower storage.size is ignored. Set it to %[1]s.",
			&inUse)
	}
	return notice, notice
}

// readClaims returns those claims of the replicas that exist.
func (t *Tenant) readClaims(ctx context.Context, replicas int) (claims []corev1.PersistentVolumeClaim, err error) {
	for ordinal := range replicas {
		name := volumeclaim.Name(t.Name, ordinal)
		claim, err := t.client.CoreV1().PersistentVolumeClaims(t.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			claims = append(claims, *claim)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return claims, nil
}

// patchClaim changes only the named claim. For the others it makes a dry run, which shows whether their sidecars are refused.
// If all sidecars changed all claims at once, a ResourceQuota would count each attempt.
func (t *Tenant) patchClaim(own string) volumeclaim.Patch {
	return func(ctx context.Context, claim *corev1.PersistentVolumeClaim, patch []byte) error {
		var options metav1.PatchOptions
		if claim.Name != own {
			options.DryRun = []string{metav1.DryRunAll}
		}
		_, err := t.client.CoreV1().PersistentVolumeClaims(t.Namespace).Patch(ctx, claim.Name, types.MergePatchType, patch, options)
		return err
	}
}
