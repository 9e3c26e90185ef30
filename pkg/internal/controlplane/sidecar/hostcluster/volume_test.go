package hostcluster

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/volumeclaim"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/resizer"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func testVolumesGrow(f fixture) {
	const gibibyte = 1 << 30
	driver, core := resizer.New(f.T, f.client, testNamespace, f.name), f.client.CoreV1()
	driver.AllowExpansion()
	name := func(ordinal int) string { return volumeclaim.Name(f.name, ordinal) }
	addClaim := func(ordinal int) {
		_, err := core.PersistentVolumeClaims(testNamespace).Create(f.Context(), &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name(ordinal)},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &f.name,
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
			},
		}, metav1.CreateOptions{})
		want.NoError(f, err)
		driver.Provision(name(ordinal), "/unused")
	}
	var tenant *Tenant
	set := func(replicas int, size string) {
		patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}, "spec": {"replicas": %d}}`,
			volumeclaim.WantedAnnotation, size, replicas)
		_, err := f.client.AppsV1().StatefulSets(testNamespace).Patch(f.Context(), f.name, types.MergePatchType, []byte(patch),
			metav1.PatchOptions{})
		want.NoError(f, err)
		tenant = f.connect()
	}
	// await calls GrowVolume until it gives that result. The expected notice is a part of the real one.
	await := func(ordinal int, expected rundir.Volume, expectedDone bool) {
		f.Helper()
		localserver.Eventually(f, fmt.Sprintf("replica %d to have %+v", ordinal, expected), func() error {
			state, done, err := tenant.GrowVolume(f.Context(), ordinal)
			volume := state.Volume
			if strings.Contains(volume.Notice, "ResourceQuota") { // only the log has the quota's name and usage
				want.Equal(f, strings.Contains(volume.Notice, "limited:"), false)
				want.Equal(f, strings.Contains(state.Detail, "limited:"), true)
			}
			if expected.Notice != "" && strings.Contains(volume.Notice, expected.Notice) {
				volume.Notice = expected.Notice
			}
			if err == nil && (volume != expected || done != expectedDone) {
				return fmt.Errorf("it has %+v, and done is %t", volume, done)
			}
			return err
		})
	}
	setQuota := func(size string) {
		quotas, limit := core.ResourceQuotas(testNamespace), corev1.ResourceName(f.name+".storageclass.storage.k8s.io/requests.storage")
		spec := corev1apply.ResourceQuotaSpec().WithHard(corev1.ResourceList{limit: resource.MustParse(size)})
		change := corev1apply.ResourceQuota(f.name, testNamespace).WithSpec(spec)
		localserver.Eventually(f, "the quota to be enforced", func() error {
			quota, err := quotas.Apply(f.Context(), change, metav1.ApplyOptions{FieldManager: "test"})
			if err == nil && !quota.Status.Hard[limit].Equal(resource.MustParse(size)) {
				return fmt.Errorf("it has %v", quota.Status)
			}
			return err
		})
	}
	addClaim(0)
	addClaim(1)
	set(2, "")
	await(0, rundir.Volume{}, true)

	f.Log("A ResourceQuota lets only one volume grow. Each sidecar says so, and neither uses the new size.")
	setQuota("3Gi")
	set(2, "2Gi")
	await(0, rundir.Volume{Notice: "claim " + name(1) + " can't grow from 1Gi to 2Gi: that would exceed a ResourceQuota"}, false)
	driver.Finish(name(0), "2Gi")
	await(0, rundir.Volume{Notice: "ResourceQuota"}, false)
	await(1, rundir.Volume{Notice: "ResourceQuota"}, false)
	set(2, "")
	await(0, rundir.Volume{}, true)

	f.Log("A sidecar changes only its own claim.")
	setQuota("100Gi")
	set(2, "2Gi")
	await(0, rundir.Volume{Notice: "claim " + name(1) + " is growing"}, false)
	driver.AwaitRequest(name(1), "1Gi")
	await(1, rundir.Volume{Notice: "claim " + name(1) + " is growing"}, false)
	driver.Finish(name(1), "2Gi")
	await(0, rundir.Volume{Bytes: 2 * gibibyte}, true)

	f.Log("After a rollback, an added replica still grows to the size in use, and the others keep that size meanwhile.")
	set(3, "")
	await(0, rundir.Volume{Bytes: 2 * gibibyte, Notice: "only 2 of 3 replicas have a claim"}, false)
	addClaim(2)
	await(2, rundir.Volume{Bytes: gibibyte, TooSmall: true, Notice: "is growing from 1Gi to 2Gi"}, false)
	driver.Finish(name(2), "2Gi")
	await(2, rundir.Volume{Bytes: 2 * gibibyte, Notice: "have grown to 2Gi and can't shrink"}, true)
}
