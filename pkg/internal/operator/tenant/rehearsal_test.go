package tenant

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTheStateOfARehearsalFollowsItsPod(t *testing.T) {
	began := time.Now()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(began)}}
	job.Spec.Template.Spec.Containers = []corev1.Container{{Image: "new", Resources: corev1.ResourceRequirements{
		Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1152Mi")},
	}}}
	container := func(state corev1.ContainerState) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: rehearsalContainer, Image: "new", State: state}}}
	}
	ended := func(code int32, reason, message string) corev1.PodStatus {
		state := &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message}
		return container(corev1.ContainerState{Terminated: state})
	}
	unscheduled := corev1.PodStatus{
		Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no memory"}},
	}
	unpulled := container(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}})
	const late = rehearsalStartTimeout + time.Second
	for _, c := range []struct {
		status  corev1.PodStatus
		elapsed time.Duration
		deleted bool
		want    Rehearsal
	}{
		{unscheduled, 0, false, Rehearsal{Message: "the rehearsal's pod can't be scheduled: no memory"}},
		{unscheduled, late, false, Rehearsal{Done: true, Message: "after 5m0s, the rehearsal's pod still can't be scheduled: no memory"}},
		{unpulled, late, false, Rehearsal{Done: true, Message: "after 5m0s, the rehearsal's pod still can't get image new"}},
		{container(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}), late, false,
			Rehearsal{Message: "the copy is running in pod p"}},
		{ended(0, "Completed", "all read"), late, false, Rehearsal{Done: true, Passed: true, Message: "all read"}},
		{ended(1, "Error", "a log\nnacelle: a cause\nadvice"), 0, false, Rehearsal{Done: true, Message: "a cause; advice"}},
		{ended(137, "OOMKilled", ""), 0, false, Rehearsal{Done: true,
			Message: "the copy ran out of memory at its limit of 1152Mi; raise hosted.resources.server.limits.memory"}},
		{ended(1, "Error", "nacelle: interrupted"), rehearsalDeadline + time.Second, true,
			Rehearsal{Done: true, Message: "the rehearsal did not end within 30m0s"}},
		{corev1.PodStatus{Phase: corev1.PodFailed, Message: "low on disk"}, 0, false,
			Rehearsal{Done: true, Message: "the rehearsal's pod was stopped: low on disk"}},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Status: c.status}
		if c.deleted {
			pod.DeletionTimestamp = new(metav1.Now())
		}
		want.Equal(t, stateOfRehearsal(job, pod, began.Add(c.elapsed)), c.want)
	}
}

func TestTheCopiesOfARehearsalAndOfAVerificationHaveTheSameLimit(t *testing.T) {
	tenant := newTenant(t)
	limitIn := func(pod corev1.PodSpec) string {
		data := slices.IndexFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == "data" })
		return pod.Volumes[data].EmptyDir.SizeLimit.String()
	}
	for storage, limit := range map[api.Storage]string{
		{}: "16640Mi", {Size: "1.5Gi"}: "3328Mi", {Size: "1G"}: "2163Mi", {Size: "1Gi", Quota: "2Gi"}: "4352Mi",
	} {
		values, err := json.Marshal(api.TenantValues{Storage: storage})
		want.NoError(t, err)
		rendered, err := tenant.render(values)
		want.NoError(t, err)
		var cronJob batchv1.CronJob
		want.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(rendered.verification.Object, &cronJob))
		want.Equal(t, limitIn(cronJob.Spec.JobTemplate.Spec.Template.Spec), limit)

		space, err := tenant.spaceForCopy(storage)
		want.NoError(t, err)
		pod := corev1.PodSpec{Containers: []corev1.Container{{}}}
		tenant.setRehearsalVolumes(&pod, api.ExtraArgs{}, space)
		want.Equal(t, limitIn(pod), limit)
	}
}
