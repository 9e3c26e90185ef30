package tenant

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// State is how far the pods are.
type State struct {
	Selector                             string
	Replicas, Ready, Available, UpToDate int32
	RollingOut                           bool
	// Trouble says why a pod isn't ready.
	Trouble error
}

// State is for a tenant that exists.
func (t *Tenant) State(ctx context.Context) State {
	status, wanted := t.statefulSet.Status, *t.statefulSet.Spec.Replicas
	state := State{
		Selector: labels.Set(t.selector()).String(),
		Replicas: status.Replicas, Ready: status.ReadyReplicas, Available: status.AvailableReplicas, UpToDate: status.UpdatedReplicas,
		RollingOut: status.CurrentRevision != status.UpdateRevision || status.UpdatedReplicas < status.Replicas,
	}
	if status.ObservedGeneration < t.statefulSet.Generation {
		state.RollingOut = true // until its controller says otherwise
	}
	if wanted == 0 {
		state.Trouble = problem.New("Stopped", "replicas is 0")
	} else if status.ReadyReplicas < wanted {
		state.Trouble = t.trouble(ctx)
	}
	return state
}

func (t *Tenant) pods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := t.cluster.List(ctx, &pods, client.InNamespace(t.release.Namespace), t.selector())
	// A hook's pod may have borrowed the labels.
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.Subdomain != t.release.Name+"-peers" }), err
}

func (t *Tenant) trouble(ctx context.Context) error {
	pods, err := t.pods(ctx)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if why := whyUnready(&pod); why != "" {
			return problem.New("PodNotReady", "pod %s %s", pod.Name, why)
		}
	}
	return problem.New("PodNotReady", "a pod is missing; see the events of StatefulSet %s", t.release.Name)
}

func whyUnready(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return ""
		} else if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "can't be scheduled: " + condition.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.Ready {
			continue
		}
		if ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated); ended != nil && ended.ExitCode != 0 {
			// The end of the log. Nacelle's last words begin with its name.
			words := strings.TrimSpace(ended.Message)
			return "fails in container " + container.Name + ": " + cmp.Or(words[max(0, strings.LastIndex(words, "nacelle: ")):], ended.Reason)
		}
		if waiting := container.State.Waiting; waiting != nil && strings.Contains(waiting.Reason, "Image") {
			return "can't get image " + container.Image
		} else if waiting != nil && waiting.Message != "" {
			return "can't start container " + container.Name + ": " + waiting.Message
		}
	}
	return "is starting"
}
