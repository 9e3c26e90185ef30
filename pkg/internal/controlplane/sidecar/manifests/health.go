package manifests

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// timeToStart is how long an add-on may have no ready pod, on a usable node, before it counts as down.
const timeToStart = time.Minute

// maxNodesNamed is how many nodes an add-on's line in the status names.
const maxNodesNamed = 5

// ErrUnreadable means that the request for an add-on's state failed, so its health is unknown.
var ErrUnreadable = errors.New("its state can't be read")

// Health is the state of one add-on.
type Health struct {
	Name string
	// Problem is nil if the add-on has a ready pod, or if there is no node that could run one.
	Problem error
	// Starting is set if the add-on has had no ready pod for less than timeToStart. Its image may still be being
	// pulled.
	Starting bool
	// Note is what the status says about an add-on that has no problem, for example that the user runs their own.
	Note string
}

// Check returns the health of each add-on that is enabled: CoreDNS and the agent's DaemonSet.
func Check(ctx context.Context, client kubernetes.Interface, settings cluster.Settings, nodes []*corev1.Node) []Health {
	var all []Health
	check := func(name string, runsOn func(*corev1.Node) bool, problem func() (since time.Time, err error)) {
		health := Health{Name: name}
		if readyAt, found := firstUsable(nodes, runsOn); found {
			var since time.Time
			since, health.Problem = problem()
			var waiting noReadyPodError
			health.Starting = errors.As(health.Problem, &waiting) && min(time.Since(since), time.Since(readyAt)) < timeToStart
		}
		all = append(all, health)
	}
	if settings.DNS {
		check(coreDNS, isReady, func() (time.Time, error) {
			return deploymentProblem(ctx, client, coreDNS, "--dns=false if you run your own DNS")
		})
	}
	if settings.AgentImage != "" {
		check(agentName, needsAgentPod, func() (time.Time, error) { return agentProblem(ctx, client) })
	}
	return all
}

func isReady(node *corev1.Node) bool {
	return cluster.ReadyCondition(node).Status == corev1.ConditionTrue
}

// needsAgentPod reports whether the agent's DaemonSet should have a running pod on the node. That includes a node whose
// kubelet reports NotReady, because the node can't become ready until the agent sets up its pod network.
func needsAgentPod(node *corev1.Node) bool {
	_, joinedByNacelle := node.Labels[cluster.JoinedLabel]
	kubeletReports := isReady(node) || cluster.ReadyCondition(node).Status == corev1.ConditionFalse
	return kubeletReports && !joinedByNacelle && node.Labels[corev1.LabelOSStable] == "linux"
}

// firstUsable returns the earliest time at which one of the usable nodes entered its current state. found is false if
// no node is usable.
func firstUsable(nodes []*corev1.Node, usable func(*corev1.Node) bool) (first time.Time, found bool) {
	for _, node := range nodes {
		if !usable(node) {
			continue
		}
		since := cluster.ReadyCondition(node).LastTransitionTime.Time
		if since.Before(node.CreationTimestamp.Time) {
			since = node.CreationTimestamp.Time
		}
		if !found || since.Before(first) {
			first, found = since, true
		}
	}
	return first, found
}

// noReadyPodError means that an add-on has no ready pod. It is the only problem that may go away without the user's
// action.
type noReadyPodError struct{ selector *metav1.LabelSelector }

func (e noReadyPodError) Error() string {
	return "it has no ready pod; run `kubectl -n kube-system describe pods -l " + metav1.FormatLabelSelector(e.selector) + "`"
}

// readProblem wraps the error of a failed request in ErrUnreadable. NotFound is an answer, so it is returned unchanged.
func readProblem(err error) error {
	if err == nil || apierrors.IsNotFound(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnreadable, err)
}

// deploymentProblem returns why an add-on's Deployment has no ready pod, or a nil error if it has one. since is when it last became
// available or unavailable, and is zero if waiting won't help. turnOff tells the user how to turn the add-on off.
func deploymentProblem(ctx context.Context, client kubernetes.Interface, name, turnOff string) (since time.Time, err error) {
	deployment, err := client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return time.Time{}, readProblem(err)
	}
	since = deployment.CreationTimestamp.Time
	var refused error
	for _, condition := range deployment.Status.Conditions {
		switch {
		case condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue:
			refused = fmt.Errorf("its pods are refused: %s", condition.Message)
		case condition.Type == appsv1.DeploymentAvailable:
			since = condition.LastTransitionTime.Time
		}
	}
	switch {
	case deployment.Status.ReadyReplicas > 0:
		return since, nil
	case deployment.Spec.Replicas != nil && *deployment.Spec.Replicas == 0:
		return time.Time{}, errors.New("it is scaled to 0; scale it up, or use " + turnOff)
	case refused != nil:
		return time.Time{}, refused
	}
	return since, noReadyPodError{deployment.Spec.Selector}
}

// agentProblem returns why the agent's DaemonSet is not working and since when, or a nil error if it has a ready pod.
func agentProblem(ctx context.Context, client kubernetes.Interface) (since time.Time, err error) {
	set, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, agentName, metav1.GetOptions{})
	if err != nil || set.Status.NumberReady > 0 {
		return since, readProblem(err)
	}
	// A DaemonSet has no conditions, so the age of its oldest pod is used to estimate how long none has been ready.
	options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)}
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return since, readProblem(err)
	}
	since = set.CreationTimestamp.Time
	if len(pods.Items) == 0 {
		if err := podCreationError(ctx, client, set); err != nil {
			return since, err
		}
	}
	for i, pod := range pods.Items {
		if i == 0 || pod.CreationTimestamp.Time.Before(since) {
			since = pod.CreationTimestamp.Time
		}
	}
	return since, noReadyPodError{set.Spec.Selector}
}

// podCreationError returns why the DaemonSet's pods couldn't be created, or nil if it has no FailedCreate event.
func podCreationError(ctx context.Context, client kubernetes.Interface, set *appsv1.DaemonSet) error {
	failures := fields.Set{"involvedObject.uid": string(set.UID), "reason": "FailedCreate"}
	events, err := client.CoreV1().Events(set.Namespace).List(ctx, metav1.ListOptions{FieldSelector: failures.String()})
	if err != nil || len(events.Items) == 0 {
		return readProblem(err)
	}
	// The last event is the newest: events are listed by name, and each name ends in a timestamp.
	return fmt.Errorf("its pods are refused: %s", events.Items[len(events.Items)-1].Message)
}
