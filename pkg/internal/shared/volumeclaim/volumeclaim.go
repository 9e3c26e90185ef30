// Package volumeclaim grows the PersistentVolumeClaims of a tenant's replicas. The sidecar and the operator both use it.
//
// A StatefulSet's claim template is immutable, so it keeps the size that it was created with, and a larger storage.size goes
// into an annotation of the StatefulSet. Each claim's request is raised to that size. Once all volumes have it, each sidecar
// records the size on its claim, and only then does its server use the space: every replica must hold what any of them accepts.
package volumeclaim

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
)

const (
	// WantedAnnotation holds storage.size on the StatefulSet, if that is larger than the claim template's size.
	WantedAnnotation = "nacelle.io/storage-size"
	// InUseAnnotation holds, on a claim, the size to which the volumes of all replicas have grown. It never falls, because the
	// data may need that much.
	InUseAnnotation = "nacelle.io/storage-size-in-use"
)

// Name returns the name of a replica's claim.
func Name(statefulSet string, ordinal int) string {
	return fmt.Sprintf("data-%s-%d", statefulSet, ordinal)
}

// Wanted returns the size to which a StatefulSet's volumes are to grow, or zero.
func Wanted(set *appsv1.StatefulSet) resource.Quantity {
	return parse(set.Annotations[WantedAnnotation])
}

// InUse returns the largest size that is recorded on any of the claims. It is zero if the tenant has never grown.
func InUse(claims ...corev1.PersistentVolumeClaim) (size resource.Quantity) {
	for _, claim := range claims {
		size = Larger(size, parse(claim.Annotations[InUseAnnotation]))
	}
	return size
}

// parse returns zero for an annotation that is missing or malformed.
func parse(annotation string) resource.Quantity {
	size, _ := resource.ParseQuantity(annotation)
	return size
}

// Larger returns the larger of two sizes.
func Larger(a, b resource.Quantity) resource.Quantity {
	if b.Cmp(a) > 0 {
		return b
	}
	return a
}

// Holds reports whether the claim's volume has at least that size.
func Holds(claim corev1.PersistentVolumeClaim, size resource.Quantity) bool {
	return claim.Status.Capacity.Storage().Cmp(size) >= 0
}

// Progress says why a volume is not yet as large as it should be.
type Progress struct {
	// Failed means that the volume won't grow unless someone acts.
	Failed bool
	// Message may quote the hosting cluster's errors, which name its quotas and its volumes. It is for whoever hosts the tenant.
	Message string
	// Notice is the Message without those errors. The tenant's admin may read it.
	Notice string
}

func waiting(format string, args ...any) *Progress {
	message := fmt.Sprintf(format, args...)
	return &Progress{Message: message, Notice: message}
}

// cause says why a claim can't grow.
type cause struct {
	plain string
	// raw is the hosting cluster's own text, or empty.
	raw string
}

// describe puts the cause between two parts of a sentence.
func (c cause) describe(before, after string) *Progress {
	progress := waiting("%s%s%s", before, c.plain, after)
	if c.raw != "" {
		progress.Message = fmt.Sprintf("%s%s (%s)%s", before, c.plain, c.raw, after)
	}
	return progress
}

// Patch sends a merge patch for a claim.
type Patch func(ctx context.Context, claim *corev1.PersistentVolumeClaim, patch []byte) error

// grow takes the next step to give a claim's volume that size. It returns nil once the volume has it. A failure ends with the advice.
func grow(ctx context.Context, claim corev1.PersistentVolumeClaim, size resource.Quantity, advice string, patch Patch) *Progress {
	if Holds(claim, size) {
		return nil
	}
	if claim.Status.Phase != corev1.ClaimBound {
		return waiting("claim %s has no volume yet", claim.Name)
	}
	change := fmt.Sprintf("from %s to %s", claim.Status.Capacity.Storage(), &size)
	failed := func(why cause) *Progress {
		progress := why.describe(fmt.Sprintf("claim %s can't grow %s: ", claim.Name, change), "; "+advice)
		progress.Failed = true
		return progress
	}
	failure := resizeFailure(claim)
	// After a failure Kubernetes lets the request fall again, so that a smaller size can be tried.
	if excess := claim.Spec.Resources.Requests.Storage().Cmp(size); excess < 0 || excess > 0 && failure != nil {
		switch err := request(ctx, claim, size, patch); {
		case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
			return failed(explainRefusal(claim, err))
		case err != nil && !apierrors.IsConflict(err):
			return cause{"can't be updated", err.Error()}.describe(fmt.Sprintf("claim %s is to grow %s, but ", claim.Name, change), "")
		}
		return waiting("claim %s is growing %s", claim.Name, change)
	}
	switch {
	case failure != nil:
		return failed(*failure)
	case findCondition(claim, corev1.PersistentVolumeClaimFileSystemResizePending) != nil:
		return waiting("claim %s is growing %s, and waits for its node to grow the file system; if that takes more than a few minutes, "+
			"the driver needs pod %s to be restarted", claim.Name, change, strings.TrimPrefix(claim.Name, "data-"))
	}
	return waiting("claim %s is growing %s", claim.Name, change)
}

func request(ctx context.Context, claim corev1.PersistentVolumeClaim, size resource.Quantity, patch Patch) error {
	resources := corev1apply.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: size})
	return send(ctx, claim, patch, changeTo(claim).WithSpec(corev1apply.PersistentVolumeClaimSpec().WithResources(resources)))
}

// RecordInUse writes InUseAnnotation.
func RecordInUse(ctx context.Context, claim corev1.PersistentVolumeClaim, size resource.Quantity, patch Patch) error {
	return send(ctx, claim, patch, changeTo(claim).WithAnnotations(map[string]string{InUseAnnotation: size.String()}))
}

// changeTo starts a patch that applies only to this version of the claim, so that it can't undo a newer change.
func changeTo(claim corev1.PersistentVolumeClaim) *corev1apply.PersistentVolumeClaimApplyConfiguration {
	return corev1apply.PersistentVolumeClaim(claim.Name, claim.Namespace).WithResourceVersion(claim.ResourceVersion)
}

func send(
	ctx context.Context, claim corev1.PersistentVolumeClaim, patch Patch, change *corev1apply.PersistentVolumeClaimApplyConfiguration,
) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return patch(ctx, &claim, body)
}

// explainRefusal interprets the API's reason. Its message about the StorageClass names neither the class nor the field to set.
func explainRefusal(claim corev1.PersistentVolumeClaim, err error) cause {
	reason := strings.TrimPrefix(err.Error(), fmt.Sprintf("persistentvolumeclaims %q is forbidden: ", claim.Name))
	class := claim.Spec.StorageClassName
	switch {
	case strings.Contains(reason, "exceeded quota"):
		return cause{"that would exceed a ResourceQuota", reason}
	case !strings.Contains(reason, "must support resize"):
		return cause{"the hosting cluster refuses the change", reason}
	case class == nil || *class == "":
		return cause{plain: "it has no StorageClass, and only a class with allowVolumeExpansion can grow a volume"}
	}
	return cause{plain: fmt.Sprintf("StorageClass %q doesn't have allowVolumeExpansion", *class)}
}

// resizeFailure returns the error that the storage driver has reported, or nil.
func resizeFailure(claim corev1.PersistentVolumeClaim) *cause {
	const plain = "the storage driver reports an error"
	for _, kind := range []corev1.PersistentVolumeClaimConditionType{
		corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError,
	} {
		if found := findCondition(claim, kind); found != nil {
			return &cause{plain, found.Message}
		}
	}
	switch state := claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage]; state {
	case corev1.PersistentVolumeClaimControllerResizeInfeasible, corev1.PersistentVolumeClaimNodeResizeInfeasible:
		return &cause{plain, string(state)}
	default:
		return nil
	}
}

// findCondition returns the condition of that type if it is true, and otherwise nil.
func findCondition(
	claim corev1.PersistentVolumeClaim, kind corev1.PersistentVolumeClaimConditionType,
) *corev1.PersistentVolumeClaimCondition {
	for _, found := range claim.Status.Conditions {
		if found.Type == kind && found.Status == corev1.ConditionTrue {
			return &found
		}
	}
	return nil
}

// GrowAll takes the next step to give all volumes that size, and returns the first failure, or else the first reason to wait.
// replicas is how many claims there should be. It returns nil once all volumes have the size.
//
// A volume that lacks even the size in use gets that first. Its replica can't join without it, and the larger size may be refused.
func GrowAll(ctx context.Context, claims []corev1.PersistentVolumeClaim, replicas int, size resource.Quantity, patch Patch) *Progress {
	if inUse := InUse(claims...); inUse.Cmp(size) <= 0 {
		const advice = "remove that cause, because the other replicas use that size"
		if progress := growEach(ctx, claims, inUse, advice, patch); progress != nil {
			return progress
		}
	}
	progress := growEach(ctx, claims, size, "remove that cause, or set storage.size back", patch)
	if progress == nil && len(claims) < replicas {
		return waiting("only %d of %d replicas have a claim yet", len(claims), replicas)
	}
	return progress
}

func growEach(ctx context.Context, claims []corev1.PersistentVolumeClaim, size resource.Quantity, advice string, patch Patch) *Progress {
	var first *Progress
	for _, claim := range claims {
		if progress := grow(ctx, claim, size, advice, patch); first == nil || progress != nil && progress.Failed && !first.Failed {
			first = progress
		}
	}
	return first
}
