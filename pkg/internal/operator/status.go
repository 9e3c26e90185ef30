package operator

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	baseversion "github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// statusBuilder turns the results of a reconciliation's steps into the next status. It makes no requests.
// It starts from the stored status, so whatever no step reports on stays as it was.
type statusBuilder struct {
	api.ControlPlaneStatus
	plane *controlPlane
	// podProblem says why a pod of a Hosted control plane is not ready, or is nil.
	podProblem error
}

// newStatusBuilder starts from the stored status. If cachedHooks is not nil, it replaces the hooks in that status.
func newStatusBuilder(plane *controlPlane, cachedHooks []api.HookStatus) *statusBuilder {
	s := &statusBuilder{ControlPlaneStatus: *plane.Status.DeepCopy(), plane: plane}
	s.Hooks, s.SelectedHooks = append(s.Hooks, s.SelectedHooks...), nil // build separates them again
	if cachedHooks != nil {
		s.Hooks = cachedHooks
	}
	return s
}

// build returns a copy of the status, with its summary message.
func (s *statusBuilder) build() api.ControlPlaneStatus {
	status := *s.DeepCopy()
	status.Message = summarize(s.Conditions, s.podProblem, s.plane.expectsWorkers())
	// An operator from before selectors deletes the objects of each entry in status.hooks that the spec doesn't name.
	all := status.Hooks
	status.Hooks = nil
	for _, hook := range all {
		if hook.Selected && !usesHook(s.plane.Spec.Hooks, hook.Name) {
			status.SelectedHooks = append(status.SelectedHooks, hook)
		} else {
			status.Hooks = append(status.Hooks, hook)
		}
	}
	return status
}

func (s *statusBuilder) inventory() inventory {
	return inventory{controllerNamespace: s.ControllerNamespace, kubeconfigSecret: s.KubeconfigSecret, hooks: s.Hooks}
}

func (s *statusBuilder) setInventory(created inventory) {
	s.ControllerNamespace, s.KubeconfigSecret, s.Hooks = created.controllerNamespace, created.kubeconfigSecret, created.hooks
}

func (s *statusBuilder) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: s.plane.Generation,
	})
}

// setFromError makes a condition true if err is nil. Otherwise it makes it false, with the error's reason and message.
func (s *statusBuilder) setFromError(conditionType string, err error) {
	if err == nil {
		s.setCondition(conditionType, metav1.ConditionTrue, conditionType, "")
		return
	}
	s.setCondition(conditionType, metav1.ConditionFalse, condition.Reason(err, api.ReasonFailed), condition.Message(err))
}

// setAvailable sets the Available condition, which completes the status for the current generation.
func (s *statusBuilder) setAvailable(err error) {
	s.setFromError(api.Available, err)
	s.ObservedGeneration = s.plane.Generation
	s.ExternalManagedControlPlane = true
}

func (s *statusBuilder) setPaused(paused bool) {
	if paused {
		s.setCondition(api.Paused, metav1.ConditionTrue, clusterv1.PausedReason, blockMoveMessages[s.plane.Spec.Type])
	} else {
		s.setCondition(api.Paused, metav1.ConditionFalse, clusterv1.NotPausedReason, "")
	}
}

// setDeleting reports the error that blocks a deletion.
func (s *statusBuilder) setDeleting(err error) {
	s.setCondition(api.Deleting, metav1.ConditionTrue, condition.Reason(err, api.ReasonCleanupFailed), condition.Message(err))
	deleted := condition.New(api.ReasonDeleting, "the control plane is being deleted")
	s.setFromError(api.Available, deleted)
	s.setNotProbed(deleted)
}

// setNotProbed makes the results of earlier probes unknown, because cause keeps the operator from repeating them.
func (s *statusBuilder) setNotProbed(cause error) {
	for _, conditionType := range []string{api.APIReady, api.Healthy} {
		if meta.FindStatusCondition(s.Conditions, conditionType) != nil {
			s.setCondition(conditionType, metav1.ConditionUnknown, condition.Reason(cause, api.ReasonFailed), condition.Message(cause))
		}
	}
}

// whyAPIIsDown returns the best explanation for a failed probe. That is a spec that can't be applied, unless the user wants no pods.
func (s *statusBuilder) whyAPIIsDown(specErr, probeErr error) error {
	if replicas := s.plane.Spec.Replicas; replicas != nil && *replicas == 0 {
		return cmp.Or(s.podProblem, specErr, probeErr)
	}
	return cmp.Or(specErr, s.podProblem, probeErr)
}

func (s *statusBuilder) setPods(pods tenant.State) {
	s.Selector = pods.Selector
	s.Replicas, s.UpToDateReplicas = &pods.Replicas, &pods.UpToDate
	s.ReadyReplicas, s.AvailableReplicas = &pods.Ready, &pods.Available
	s.podProblem = pods.Problem
	switch {
	case !pods.RollingOut:
		s.setCondition(api.RollingOut, metav1.ConditionFalse, api.ReasonNotRollingOut, "")
	case pods.Problem != nil:
		message := "the rollout is waiting: " + condition.Message(pods.Problem)
		s.setCondition(api.RollingOut, metav1.ConditionTrue, api.ReasonRollingOut, message)
	default:
		s.setCondition(api.RollingOut, metav1.ConditionTrue, api.ReasonRollingOut, "")
	}
}

// setUpgrade sets the Upgrading condition. Call it after status.version has been set.
func (s *statusBuilder) setUpgrade(progress upgradeProgress) {
	// The image has no patch number for the version that it emulates. Keep the former one, so that the version doesn't fall.
	if before := s.plane.Status.Version; progress.state.InFirstStep(progress.version) && cluster.MinorOf(before) == progress.state.Served {
		s.Version, s.Versions = before, []api.VersionCount{{Version: before, Replicas: *s.Replicas}}
	}
	status := metav1.ConditionFalse
	isUpgrading, reason, message := progress.describe(s.Version, tenant.ChoosesVersion(s.plane.Spec.Hosted))
	if isUpgrading {
		status = metav1.ConditionTrue
	}
	s.setCondition(api.Upgrading, status, reason, message)
}

// setHooks stores the results of syncHooks. A control plane without hooks has no HooksReady condition.
func (s *statusBuilder) setHooks(hooks []api.HookStatus, firstErr error) {
	s.Hooks = hooks
	if len(hooks) == 0 {
		meta.RemoveStatusCondition(&s.Conditions, api.HooksReady)
		return
	}
	s.setFromError(api.HooksReady, firstErr)
}

// runningVersions returns the values of status.version and status.versions, given the version that the API reports. It also
// returns an error if the pods are up to date and run neither the spec's version nor a later patch of it. chosen is the
// minor version that the pods have been set to serve, or zero.
//
// status.version keeps the old version until every pod has been replaced, because Cluster API upgrades workers when it changes.
func runningVersions(status api.ControlPlaneStatus, wanted, reported string, chosen cluster.Minor) (string, []api.VersionCount, error) {
	rollingOut := meta.IsStatusConditionTrue(status.Conditions, api.RollingOut)
	if status.Replicas != nil {
		reported = baseversion.WithoutSuffix(reported) // Cluster API waits while the status is below spec.version
	}
	version := chosen.ServedBy(reported)
	if rollingOut && status.Version != "" {
		version = status.Version
	}
	counts := []api.VersionCount{{Version: version}}
	if status.Replicas == nil { // the control plane has no pods
		return version, counts, nil
	}
	counts[0].Replicas = *status.Replicas
	if !rollingOut && !tenant.Satisfies(reported, wanted) {
		return version, counts, condition.New(api.ReasonVersionMismatch, "the image holds Kubernetes %s, not %s", reported, wanted)
	}
	if next := chosen.ServedBy(wanted); next != version && !tenant.Satisfies(version, wanted) && *status.UpToDateReplicas > 0 {
		updated := *status.UpToDateReplicas
		counts[0].Replicas -= updated
		counts = append(counts, api.VersionCount{Version: next, Replicas: updated})
	}
	return version, counts, nil
}

// summarizedConditions lists the conditions that status.message reports, the most urgent first.
// Each is reported only while it has the status given here.
var summarizedConditions = []metav1.Condition{
	{Type: api.Deleting, Status: metav1.ConditionTrue},
	{Type: api.Paused, Status: metav1.ConditionTrue},
	{Type: api.Available, Status: metav1.ConditionFalse},
	{Type: api.Configured, Status: metav1.ConditionFalse},
	{Type: api.Healthy, Status: metav1.ConditionFalse},
	{Type: api.Healthy, Status: metav1.ConditionUnknown},
	{Type: api.HooksReady, Status: metav1.ConditionFalse},
	{Type: api.WorkersCanJoin, Status: metav1.ConditionFalse},
	{Type: api.VerificationScheduled, Status: metav1.ConditionFalse},
	{Type: api.Upgrading, Status: metav1.ConditionTrue},
	{Type: api.RollingOut, Status: metav1.ConditionTrue},
}

// summarize returns status.message, which has every problem and all work in progress on one line.
// The field exists because a column of `kubectl get` can show only one field.
func summarize(conditions []metav1.Condition, podProblem error, expectsWorkers bool) string {
	var messages []string
	add := func(message string) { // one cause often appears in several conditions, so keep only its longest message
		if slices.ContainsFunc(messages, func(earlier string) bool { return strings.Contains(earlier, message) }) {
			return
		}
		messages = slices.DeleteFunc(messages, func(earlier string) bool { return strings.Contains(message, earlier) })
		messages = append(messages, message)
	}
	for _, wanted := range summarizedConditions {
		found := meta.FindStatusCondition(conditions, wanted.Type)
		switch {
		case found == nil || found.Status != wanted.Status:
		case found.Type == api.WorkersCanJoin && !expectsWorkers:
			// A cloud's managed cluster refuses such workers. That is no problem unless someone wants to add them.
		case found.Type == api.Paused:
			add("paused, so changes to the spec are not applied")
		case found.Type == api.RollingOut:
			add(cmp.Or(found.Message, "pods are being replaced"))
		default:
			add(cmp.Or(found.Message, found.Reason))
		}
	}
	if podProblem != nil { // one replica of three can be down while every condition is healthy
		add(condition.Message(podProblem))
	}
	return strings.Join(messages, "; ")
}
