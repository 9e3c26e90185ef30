package volumeclaim

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func boundClaim(ordinal int, size, inUse string) (claim corev1.PersistentVolumeClaim) {
	claim.Name, claim.Annotations = Name("acme", ordinal), map[string]string{InUseAnnotation: inUse}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
	claim.Status.Phase, claim.Status.Capacity = corev1.ClaimBound, claim.Spec.Resources.Requests
	return claim
}

func forbidden(reason string) error {
	return apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), Name("acme", 0), errors.New(reason))
}

func TestANewClaimGetsTheSizeInUseAlthoughALargerOneIsRefused(t *testing.T) {
	var granted []string
	patch := func(_ context.Context, claim *corev1.PersistentVolumeClaim, patch []byte) error {
		var change corev1.PersistentVolumeClaim
		want.NoError(t, json.Unmarshal(patch, &change))
		size := change.Spec.Resources.Requests.Storage().String()
		if size == "64Gi" {
			return forbidden("exceeded quota")
		}
		granted = append(granted, claim.Name+" "+size)
		return nil
	}
	claims := []corev1.PersistentVolumeClaim{boundClaim(0, "16Gi", "16Gi"), boundClaim(1, "8Gi", "")}
	step := func() *Progress { return GrowAll(t.Context(), claims, 2, resource.MustParse("64Gi"), patch) }
	want.Equal(t, step().Notice, "claim data-acme-1 is growing from 8Gi to 16Gi")
	claims[1] = boundClaim(1, "16Gi", "")
	want.Equal(t, step().Notice,
		"claim data-acme-0 can't grow from 16Gi to 64Gi: that would exceed a ResourceQuota; remove that cause, or set storage.size back")
	want.Equal(t, granted, []string{"data-acme-1 16Gi"})
}

func TestOnlyTheMessageQuotesTheHostingCluster(t *testing.T) {
	const private = "private-name"
	for plain, refusal := range map[string]error{
		"that would exceed a ResourceQuota":      forbidden("exceeded quota: " + private),
		"the hosting cluster refuses the change": forbidden("denied by policy " + private),
		"can't be updated":                       errors.New("no route to " + private),
		"the storage driver reports an error":    nil,
	} {
		claim := boundClaim(0, "8Gi", "")
		if refusal == nil {
			claim.Spec = boundClaim(0, "16Gi", "").Spec
			claim.Status.Conditions = []corev1.PersistentVolumeClaimCondition{
				{Type: corev1.PersistentVolumeClaimControllerResizeError, Status: corev1.ConditionTrue, Message: private},
			}
		}
		patch := func(context.Context, *corev1.PersistentVolumeClaim, []byte) error { return refusal }
		got := GrowAll(t.Context(), []corev1.PersistentVolumeClaim{claim}, 1, resource.MustParse("16Gi"), patch)
		if !strings.Contains(got.Notice, plain) || strings.Contains(got.Notice, private) || !strings.Contains(got.Message, private) {
			t.Errorf("%s: got %+v", plain, got)
		}
	}
}
