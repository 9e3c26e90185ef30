package tenant

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/termination"
)

const rehearsalPart applier.Part = "rehearsal"

const (
	rehearsalSuffix = "-rehearsal"
	// These annotations of the Job hold the rehearsal's ID, and its Rehearsal once that is done.
	rehearsalIDAnnotation     = "nacelle.io/rehearsal"
	rehearsalResultAnnotation = "nacelle.io/rehearsal-result"

	// rehearsalStartTimeout is how long the pod may take to start. That leaves time for an autoscaler to add a node.
	rehearsalStartTimeout = 5 * time.Minute
	rehearsalDeadline     = 30 * time.Minute
)

var jobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}

// Rehearsal is the state of a rehearsal. Message says why it failed, what passed, or what it is waiting for.
type Rehearsal struct {
	Done, Passed bool
	Message      string
}

func failedRehearsal(format string, args ...any) Rehearsal {
	return Rehearsal{Done: true, Message: condition.Message(fmt.Errorf(format, args...))}
}

// Rehearse tries the request on a copy of the running tenant, in a Job beside it. It returns at once, so call it until the result
// is Done. That result then stays the same for this id, until EndRehearsal. Another id replaces the rehearsal. An error is no
// result, and the call may be repeated.
func (t *Tenant) Rehearse(ctx context.Context, request Request, id string) (Rehearsal, error) {
	var job batchv1.Job
	err := t.cluster.Get(ctx, t.key(rehearsalSuffix), &job)
	switch {
	case apierrors.IsNotFound(err):
		return t.beginRehearsal(ctx, request, id)
	case err != nil:
		return Rehearsal{}, err
	case !t.cluster.Owns(rehearsalPart, &job):
		return failedRehearsal("Job %s: %w", job.Name, applier.ErrNotOwned), nil
	case job.Annotations[rehearsalIDAnnotation] != id || job.DeletionTimestamp != nil:
		return Rehearsal{Message: "an earlier rehearsal is being removed"}, t.EndRehearsal(ctx)
	}
	var state Rehearsal
	if json.Unmarshal([]byte(job.Annotations[rehearsalResultAnnotation]), &state) == nil {
		return state, nil
	}
	var pods corev1.PodList
	ofJob := client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}
	if err := t.cluster.List(ctx, &pods, client.InNamespace(job.Namespace), ofJob); err != nil {
		return Rehearsal{}, err
	}
	hasEnded := false
	if len(pods.Items) == 0 {
		state = t.stateWithoutPod(ctx, &job, time.Now())
	} else {
		pod := &pods.Items[0]
		state, hasEnded = stateOfRehearsal(&job, pod, time.Now()), ownContainer(pod).State.Terminated != nil
	}
	if !state.Done {
		return state, nil
	}
	return state, t.recordRehearsal(ctx, &job, state, hasEnded)
}

// EndRehearsal removes the rehearsal's Job and its pod, if there are any.
func (t *Tenant) EndRehearsal(ctx context.Context) error {
	job := applier.Ref{GroupKind: jobKind, Namespace: t.release.Namespace, Name: t.key(rehearsalSuffix).Name}
	return t.cluster.Remove(ctx, rehearsalPart, job)
}

// removeRehearsal is like EndRehearsal, but also succeeds if the hosting cluster doesn't let the operator have Jobs.
func (t *Tenant) removeRehearsal(ctx context.Context) error {
	return t.cluster.Prune(ctx, rehearsalPart, t.release.Namespace, []schema.GroupKind{jobKind}, nil)
}

func (t *Tenant) beginRehearsal(ctx context.Context, request Request, id string) (Rehearsal, error) {
	if !t.Exists() || t.service == nil || t.Replicas() == 0 {
		return failedRehearsal("the tenant is not running, so it can't be copied"), nil
	}
	job, err := t.rehearsalJob(ctx, request, id)
	if err == nil {
		_, err = t.cluster.EnsureBuiltIn(ctx, rehearsalPart, job)
	}
	switch {
	case condition.Reason(err, "") != "" || apierrors.IsInvalid(err) || apierrors.IsForbidden(err):
		return failedRehearsal("%w", err), nil
	case err != nil:
		return Rehearsal{}, err
	}
	return Rehearsal{Message: "the rehearsal's pod is starting"}, nil
}

// recordRehearsal stores the result on the Job, because the pod may go away or change. A pod that has ended stays for its log, and
// any other is stopped.
func (t *Tenant) recordRehearsal(ctx context.Context, job *batchv1.Job, result Rehearsal, hasEnded bool) error {
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	before := job.DeepCopy()
	job.Annotations[rehearsalResultAnnotation] = string(text)
	if !hasEnded {
		job.Spec.ActiveDeadlineSeconds = new(int64(1))
	}
	return t.cluster.Patch(ctx, job, client.MergeFrom(before))
}

// stateWithoutPod returns the state of a rehearsal whose Job has no pod.
func (t *Tenant) stateWithoutPod(ctx context.Context, job *batchv1.Job, now time.Time) Rehearsal {
	for _, state := range job.Status.Conditions {
		switch {
		case state.Status != corev1.ConditionTrue:
		case state.Type == batchv1.JobComplete:
			return Rehearsal{Done: true, Passed: true, Message: "the copy passed"}
		case state.Type == batchv1.JobFailed && state.Reason == batchv1.JobReasonDeadlineExceeded:
			return failedRehearsal("the rehearsal did not end within %s", rehearsalDeadline)
		case state.Type == batchv1.JobFailed:
			return failedRehearsal("the rehearsal's pod was deleted before its result was read")
		}
	}
	// Only an event says why the Job's controller can't create a pod. A dry run gets the same answer.
	pod := &corev1.Pod{ObjectMeta: *job.Spec.Template.ObjectMeta.DeepCopy(), Spec: job.Spec.Template.Spec}
	pod.Namespace, pod.Name = job.Namespace, job.Name
	why := "has not been created"
	if err := t.cluster.Create(ctx, pod, client.DryRunAll); err != nil {
		why = "can't be created: " + err.Error()
	}
	return waitingForPod(job, why, now)
}

// waitingForPod returns the state of a rehearsal whose pod has not started. why is the end of a sentence about the pod.
func waitingForPod(job *batchv1.Job, why string, now time.Time) Rehearsal {
	if now.Sub(job.CreationTimestamp.Time) > rehearsalStartTimeout {
		return failedRehearsal("after %s, the rehearsal's pod still %s", rehearsalStartTimeout, why)
	}
	return Rehearsal{Message: condition.Message(errors.New("the rehearsal's pod " + why))}
}

// stateOfRehearsal returns the state of a rehearsal whose Job has a pod.
func stateOfRehearsal(job *batchv1.Job, pod *corev1.Pod, now time.Time) Rehearsal {
	container, own := ownContainer(pod), job.Spec.Template.Spec.Containers[0]
	ended, waiting := container.State.Terminated, container.State.Waiting
	switch {
	case ended != nil && ended.ExitCode == 0:
		return Rehearsal{Done: true, Passed: true, Message: condition.Message(errors.New(cmp.Or(ended.Message, "the copy passed")))}
	case ended != nil && ended.Reason == "OOMKilled":
		return failedRehearsal("the copy ran out of memory at its limit of %s; raise hosted.resources.server.limits.memory",
			own.Resources.Limits.Memory())
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "": // the kubelet has refused or evicted it
		return failedRehearsal("the rehearsal's pod was stopped: %s", pod.Status.Message)
	case pod.DeletionTimestamp != nil && now.Sub(job.CreationTimestamp.Time) > rehearsalDeadline:
		return failedRehearsal("the rehearsal did not end within %s", rehearsalDeadline)
	case ended != nil && pod.DeletionTimestamp != nil:
		return failedRehearsal("the rehearsal's pod was deleted before its result was read")
	case ended != nil && strings.HasPrefix(termination.FindError(ended.Message), "nacelle: unknown command"):
		return failedRehearsal("image %s is of a release of Nacelle that can't rehearse an upgrade", own.Image)
	case ended != nil:
		return failedRehearsal("%s", cmp.Or(strings.TrimPrefix(termination.FindError(ended.Message), "nacelle: "), ended.Reason))
	case container.State.Running != nil:
		return Rehearsal{Message: "the copy is running in pod " + pod.Name}
	case waiting != nil && (waiting.Reason == "InvalidImageName" || waiting.Reason == "ErrImageNeverPull"):
		return failedRehearsal("the rehearsal's pod can't get image %s: %s", own.Image, waiting.Reason)
	}
	return waitingForPod(job, whyNotReady(pod), now)
}

// ownContainer returns the status of the rehearsal's container. A webhook may have added others.
func ownContainer(pod *corev1.Pod) corev1.ContainerStatus {
	for _, container := range pod.Status.ContainerStatuses {
		if container.Name == rehearsalContainer {
			return container
		}
	}
	return corev1.ContainerStatus{}
}
