package server

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

func TestAReleasedHostPathVolumeDeletesNothingOnTheServer(t *testing.T) {
	t.Parallel()
	// Upstream deletes any path that has /tmp/ in it. The server's user may delete this one.
	dir, err := os.MkdirTemp("/tmp", "nacelle-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o777))
	file := filepath.Join(dir, "precious")
	must(t, os.WriteFile(file, nil, 0o644))

	volumes := localserver.Start(t).Admin(t).CoreV1().PersistentVolumes()
	_, err = volumes.Create(t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "released"},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			AccessModes:                   []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: file}},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:                      &corev1.ObjectReference{Namespace: "default", Name: "gone", UID: "gone"},
		},
	}, create)
	must(t, err)
	eventually(t, "the controller to give up", func() error {
		volume, err := volumes.Get(t.Context(), "released", get)
		must(t, err)
		return unless(volume.Status.Phase == corev1.VolumeFailed, "status: %v", volume.Status)
	})
	_, err = os.Stat(file)
	must(t, err)
}
