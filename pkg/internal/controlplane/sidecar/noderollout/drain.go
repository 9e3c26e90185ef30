package noderollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

// evictionsTimeout limits one sync's evictions from a node. The rest follow in the next sync.
// However many nodes are drained at once, half of the sync's time is left for saving its result.
func evictionsTimeout(orders int) time.Duration {
	return min(15*time.Second, syncTimeout/2/time.Duration(max(orders, 1)))
}

// errUnmanaged is a reason to fail a drain at once, because waiting won't cure it.
var errUnmanaged = errors.New("delete it, or let it be lost with `nacelle upgrade nodes --force`")

// drainer returns upstream's helper. It uses Force, so that checkManaged can tell its refusal from a failed request.
func (r *rollout) drainer(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: r.Client, GracePeriodSeconds: -1, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
	}
}

func (r *rollout) setCordoned(ctx context.Context, node *corev1.Node, cordoned bool) error {
	return drain.RunCordonOrUncordon(r.drainer(ctx), node, cordoned)
}

func (r *rollout) awaitDrain(ctx context.Context, order *nodeupgrade.Order, node *corev1.Node) (ended bool) {
	drained, obstacle := r.drainStep(ctx, order, node)
	limit := r.state.DrainTimeout.Duration
	waited := r.waited(order, "drain")
	switch {
	case drained:
		r.beginInstall(order)
	case errors.Is(obstacle, errUnmanaged):
		return r.fail(order, obstacle.Error())
	case obstacle != nil && waited > limit:
		return r.fail(order, fmt.Sprintf("it was not drained in %s: %v", limit, obstacle))
	case obstacle != nil:
		r.setWaiting(&order.Waiting, order.Node+": ", obstacle)
	case waited > limit+answerTimeout:
		return r.fail(order, "something keeps uncordoning it")
	}
	return false
}

// drainStep does the next part of a drain. Unlike drain.RunNodeDrain it doesn't wait, so a drain needs no state beside
// the order, and can stop and resume at any moment. The error says what the drain is waiting for.
func (r *rollout) drainStep(ctx context.Context, order *nodeupgrade.Order, node *corev1.Node) (drained bool, obstacle error) {
	pods, err := r.podsToEvict(ctx, order)
	if err != nil {
		return false, err
	}
	if err := r.checkManaged(pods); err != nil {
		return false, err
	}
	switch {
	case !node.Spec.Unschedulable && !order.Cordoned:
		// This is saved before the node is cordoned. Otherwise, after a restart, the cordon would look like the user's.
		order.Cordoned = true
		return false, nil
	case !node.Spec.Unschedulable:
		order.DrainBegan = time.Time{}
		return false, r.setCordoned(ctx, node, true)
	case order.DrainBegan.IsZero():
		order.DrainBegan = r.now
	}
	return len(pods) == 0, r.evict(ctx, pods)
}

// podsToEvict returns the pods that kubectl would evict. It leaves out those that came although the node was cordoned,
// because their replacements would come here again.
func (r *rollout) podsToEvict(ctx context.Context, order *nodeupgrade.Order) ([]corev1.Pod, error) {
	list, problems := r.drainer(ctx).GetPodsForDeletion(order.Node)
	if len(problems) > 0 {
		return nil, problems[0]
	}
	return slices.DeleteFunc(list.Pods(), func(pod corev1.Pod) bool {
		return !order.DrainBegan.IsZero() && pod.CreationTimestamp.After(order.DrainBegan)
	}), nil
}

// checkManaged returns errUnmanaged for a running pod that no controller would replace, unless the user has accepted that.
func (r *rollout) checkManaged(pods []corev1.Pod) error {
	for _, pod := range pods {
		hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.DeletionTimestamp != nil
		if !r.state.Force && !hasEnded && metav1.GetControllerOf(&pod) == nil {
			return fmt.Errorf("pod %s/%s has no controller to replace it; %w", pod.Namespace, pod.Name, errUnmanaged)
		}
	}
	return nil
}

// evict asks for the eviction of each pod. It returns the first refusal, or else names a pod that is still there.
func (r *rollout) evict(ctx context.Context, pods []corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, evictionsTimeout(len(r.state.Orders)))
	defer cancel()
	var refusal error
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := r.drainer(ctx).EvictPod(pod, policyv1.SchemeGroupVersion)
		if err != nil && !apierrors.IsNotFound(err) && refusal == nil {
			reason := err.Error()
			if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
				reason = cause.Message // this names the budget
			}
			refusal = fmt.Errorf("pod %s/%s can't be evicted: %s", pod.Namespace, pod.Name, strings.TrimSuffix(reason, "."))
		}
	}
	if refusal == nil && len(pods) > 0 {
		return fmt.Errorf("pod %s/%s is still stopping", pods[0].Namespace, pods[0].Name)
	}
	return refusal
}
