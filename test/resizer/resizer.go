// Package resizer plays the part of a CSI driver's resizer on real claims, because the tests have no CSI driver. Everything else
// is real: the API's validation, the admission plugins for StorageClasses and ResourceQuotas, and the binding of volumes.
package resizer

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// Resizer acts on the claims in one namespace, which use one StorageClass.
type Resizer struct {
	t                *testing.T
	client           kubernetes.Interface
	namespace, class string
}

// New creates a StorageClass that has no provisioner, and doesn't allow expansion yet.
func New(t *testing.T, client kubernetes.Interface, namespace, class string) *Resizer {
	t.Helper()
	_, err := client.StorageV1().StorageClasses().Create(t.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: class}, Provisioner: "kubernetes.io/no-provisioner",
	}, metav1.CreateOptions{})
	want.NoError(t, err)
	return &Resizer{t, client, namespace, class}
}

// AllowExpansion sets the class's allowVolumeExpansion.
func (r *Resizer) AllowExpansion() {
	r.t.Helper()
	_, err := r.client.StorageV1().StorageClasses().Patch(r.t.Context(), r.class, types.MergePatchType,
		[]byte(`{"allowVolumeExpansion": true}`), metav1.PatchOptions{})
	want.NoError(r.t, err)
}

// Provision waits for a claim, gives it a volume of the size that it requests, and waits until the two are bound. The volume is the
// local folder at path, which need not exist if no kubelet mounts it.
func (r *Resizer) Provision(name, path string) {
	r.t.Helper()
	claim := r.Await(name, "to be pending", func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Status.Phase == corev1.ClaimPending
	})
	anyNode := []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}}
	_, err := r.client.CoreV1().PersistentVolumes().Create(r.t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "pv-" + string(claim.UID)},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: r.class,
			ClaimRef:               &corev1.ObjectReference{Namespace: r.namespace, Name: name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: anyNode}}},
			},
		},
	}, metav1.CreateOptions{})
	want.NoError(r.t, err)
	r.Await(name, "to be bound", func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase == corev1.ClaimBound })
}

// Await waits until check accepts a claim, and returns the claim.
func (r *Resizer) Await(name, what string, check func(*corev1.PersistentVolumeClaim) bool) (claim *corev1.PersistentVolumeClaim) {
	r.t.Helper()
	localserver.Eventually(r.t, "claim "+name+" "+what, func() (err error) {
		claim, err = r.client.CoreV1().PersistentVolumeClaims(r.namespace).Get(r.t.Context(), name, metav1.GetOptions{})
		if err == nil && !check(claim) {
			return fmt.Errorf("it is %+v", claim)
		}
		return err
	})
	return claim
}

// AwaitRequest waits until a claim requests that size.
func (r *Resizer) AwaitRequest(name, size string) {
	r.t.Helper()
	r.Await(name, "to request "+size, func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Spec.Resources.Requests.Storage().Equal(resource.MustParse(size))
	})
}

// Report gives a claim one condition that is true, such as FileSystemResizePending.
func (r *Resizer) Report(name string, condition corev1.PersistentVolumeClaimConditionType, message string) {
	r.t.Helper()
	r.patchStatus(name, fmt.Sprintf(`{"conditions": [{"type": %q, "status": "True", "message": %q}]}`, condition, message))
}

// Finish waits until a claim requests that size, and then reports that its volume has it.
func (r *Resizer) Finish(name, size string) {
	r.t.Helper()
	r.AwaitRequest(name, size)
	r.patchStatus(name, fmt.Sprintf(`{"conditions": null, "capacity": {"storage": %q}}`, size))
}

func (r *Resizer) patchStatus(name, status string) {
	r.t.Helper()
	_, err := r.client.CoreV1().PersistentVolumeClaims(r.namespace).Patch(r.t.Context(), name, types.MergePatchType,
		[]byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
	want.NoError(r.t, err)
}
