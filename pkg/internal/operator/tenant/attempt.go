package tenant

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// Attempt is a change to the operator's present image and templates that can be undone. While requests have its ID, the revision
// keeps the one that it replaced, whose templates this operator may be unable to render.
type Attempt struct {
	ID string
	// Undo asks for the pods from before the attempt.
	Undo bool
}

// Attempt returns the ID of the attempt that has been applied and can be undone, or "".
func (t *Tenant) Attempt() string {
	if t.last == nil {
		return ""
	}
	return t.last.Attempt
}

// planAttempt is like plan, but also begins, continues or undoes the request's attempt.
func (t *Tenant) planAttempt(request Request, endpoint cluster.Endpoint, now time.Time) (*revision, chartObjects, error) {
	attempt, base := request.Attempt, *t
	if attempt.ID == "" {
		return t.plan(request, endpoint, now)
	}
	var before *revision
	switch {
	case t.Attempt() == attempt.ID:
		before = t.last.Before
	case t.last != nil && !attempt.Undo:
		before = new(*t.last)
		before.Attempt, before.Before = "", nil
		base.last = nil // so that nothing of the running pods is kept
	}
	if attempt.Undo {
		if before != nil {
			base.last = new(*before)
			// This keeps the former image even if another change of the spec has to replace the pods.
			base.last.Upgrade.From = Former{Version: before.Version, Image: before.Image}
		}
		return base.plan(request, endpoint, now)
	}
	next, rendered, err := base.plan(request, endpoint, now)
	if err != nil {
		return nil, rendered, err
	}
	next.Attempt, next.Before = attempt.ID, before
	return next, rendered, rendered.setRevision(next)
}

// ImageFor returns the operator's image for a version of Kubernetes, or "" if it has none.
func (f *Factory) ImageFor(version string) string { return f.imageFor(version) }

// Pod is the state of one replica.
type Pod struct {
	Name, Node string
	UID        types.UID
	Created    time.Time
	// Restarts counts those of all containers.
	Restarts int32
	Ready    bool
	// Outdated means that the pod is known to be from another template than the StatefulSet has now.
	Outdated bool
}

// Pods returns the replicas that exist. The tenant must exist.
func (t *Tenant) Pods(ctx context.Context) ([]Pod, error) {
	listed, err := t.listPods(ctx)
	status := t.statefulSet.Status
	isObserved := status.ObservedGeneration == t.statefulSet.Generation
	var pods []Pod
	for _, pod := range listed {
		found := Pod{
			Name: pod.Name, Node: pod.Spec.NodeName, UID: pod.UID, Created: pod.CreationTimestamp.Time, Ready: whyNotReady(&pod) == "",
			Outdated: isObserved && pod.Labels[appsv1.StatefulSetRevisionLabel] != status.UpdateRevision,
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			found.Restarts += container.RestartCount
		}
		pods = append(pods, found)
	}
	return pods, err
}

// DeleteBrokenPods deletes those of the pods that are outdated and not ready. Without the feature MaxUnavailableStatefulSet, a
// StatefulSet replaces only one of them and waits for it, but that one can't become ready while the others deny it a quorum.
func (t *Tenant) DeleteBrokenPods(ctx context.Context, pods []Pod) error {
	for _, pod := range pods {
		if !pod.Outdated || pod.Ready {
			continue
		}
		object := &corev1.Pod{}
		object.Namespace, object.Name = t.release.Namespace, pod.Name
		if err := t.cluster.Delete(ctx, object, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
