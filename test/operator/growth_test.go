package operator

import (
	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/resizer"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// No pod runs here, so the test plays the parts of the storage driver and of the sidecar.
func testHostedGrowth(w *world, v *planes.View) {
	t := v.T
	w.serve(v)
	driver := resizer.New(t, w.management.Admin(t), v.Namespace, "growth")
	const claim = "data-ncp-acme-0"
	set := func(size, more string) {
		v.Set("acme", "type: Hosted, version: %s, hosted: {storage: {className: growth, size: %s}, %s}", w.version, size, more)
	}
	set("1.5Gi", "")
	driver.Provision(claim, "/unused")
	v.Holds("acme", api.Configured)
	before := statefulSet(v, "acme")

	t.Log("A refusal names its cause, and setting the size back ends it.")
	set("4Gi", "")
	v.Expect("acme", api.Configured, "StorageNotGrown", "from 1536Mi to 4Gi", `StorageClass "growth" doesn't have allowVolumeExpansion`)
	set("1.5Gi", "")
	v.Holds("acme", api.Configured)

	t.Log("After the driver has failed, a smaller size can be tried.")
	driver.AllowExpansion()
	set("4Ti", "")
	driver.AwaitRequest(claim, "4Ti")
	v.Expect("acme", api.Configured, "GrowingStorage", "is growing from 1536Mi to 4Ti")
	driver.Report(claim, corev1.PersistentVolumeClaimControllerResizeError, "the pool is full")
	v.Expect("acme", api.Configured, "StorageNotGrown", "the pool is full")
	set("4Gi", "")
	driver.Finish(claim, "4Gi")
	v.Expect("acme", api.Configured, "GrowingStorage", "no pod has raised its quota yet")
	v.Merge(claim, &corev1.PersistentVolumeClaim{}, "metadata: {annotations: {nacelle.io/storage-size-in-use: 4Gi}}")
	v.Holds("acme", api.Configured)
	after := statefulSet(v, "acme")
	want.Equal(t, after.Annotations["nacelle.io/storage-size"], "4Gi")
	want.Equal(t, after.UID, before.UID)
	want.Equal(t, after.Spec, before.Spec)

	t.Log("The volume can't shrink, not even for a new control plane that reuses it.")
	set("2Gi", "")
	v.Expect("acme", api.Configured, "InvalidSpec", "is 2Gi, but the volumes have 4Gi and can't shrink")
	v.Destroy("acme")
	set("2Gi", "reuseData: true")
	v.Expect("acme", api.Configured, "InvalidSpec", "can't shrink")
	set("6Gi", "reuseData: true")
	driver.AwaitRequest(claim, "6Gi")
	want.Equal(t, statefulSet(v, "acme").Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String(), "4Gi")
}
