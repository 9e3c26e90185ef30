package operator

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// A control plane's Events come from the difference between its stored status and the one that replaces it. So there are none
// at rest, and an operator that restarts repeats none.

// event is an Event about a control plane. Its action is the type of a condition, or the name of another field of the status.
type event struct{ eventType, reason, action, note string }

// backToNormal has, for each condition that Events report, the note for its return to normal.
var backToNormal = map[string]string{
	api.Available:      "the control plane is available",
	api.Configured:     "the spec is applied",
	api.Healthy:        "the server reports no problem",
	api.HooksReady:     "every hook is ready",
	api.WorkersCanJoin: "workers can join",
	api.RollingOut:     "every pod is up to date",
	api.Upgrading:      "no upgrade is in progress any more",
	api.Paused:         "the control plane is no longer paused",
	api.Deleting:       "the deletion is no longer blocked",

	api.VerificationScheduled: "backups are verified on a schedule",
}

var (
	// activities are the conditions that are normally false.
	activities = []string{api.RollingOut, api.Upgrading, api.Paused, api.Deleting}
	// progressReasons say that work is in progress, or that the user asked for this state. They make no Warning.
	progressReasons = []string{
		api.ReasonWaitingForCluster, api.ReasonWaitingForAddress, api.ReasonReplacingStorage, api.ReasonMoving, api.ReasonStopped,
		api.ReasonWaitingForHook, api.ReasonHookNotReady, api.ReasonDeleting, api.ReasonWaitingForPods, api.ReasonRollingOut,
		api.ReasonReplacingImage, api.ReasonSoaking, api.ReasonRaisingVersion, api.ReasonVersionHeld, api.Paused,
		api.ReasonWaitingForRollout, api.ReasonGrowingStorage, api.ReasonWaitingForInfrastructure,
	}
	// startReasons make no Warning until the control plane has been up once.
	startReasons = []string{api.ReasonPodNotReady, api.ReasonNoCredential, api.ReasonUnreachable}
)

// eventsFor returns the Events for a change of a control plane's status.
func eventsFor(before, after api.ControlPlaneStatus, expectsWorkers bool) (events []event) {
	for _, now := range after.Conditions {
		if backToNormal[now.Type] == "" || now.Type == api.WorkersCanJoin && !expectsWorkers {
			continue
		}
		if changed, isNews := conditionEvent(meta.FindStatusCondition(before.Conditions, now.Type), now, after); isNews {
			// One cause often changes several conditions at once.
			if !slices.ContainsFunc(events, func(other event) bool { return other.reason == changed.reason }) {
				events = append(events, changed)
			}
		}
	}
	for _, gone := range before.Conditions { // some conditions are removed once their cause is
		if backToNormal[gone.Type] != "" && needsAttention(&gone) && meta.FindStatusCondition(after.Conditions, gone.Type) == nil {
			events = append(events, event{corev1.EventTypeNormal, gone.Type, gone.Type, backToNormal[gone.Type]})
		}
	}
	if before.Version != "" && before.Version != after.Version {
		note := fmt.Sprintf("the API serves Kubernetes %s, after %s", after.Version, before.Version)
		events = append(events, event{corev1.EventTypeNormal, "VersionChanged", "Version", note})
	}
	if updateWaits(after) && !updateWaits(before) {
		note := fmt.Sprintf("the pods lack the operator's present templates, or the image %.300s", after.WantedImage)
		events = append(events, event{corev1.EventTypeNormal, "UpdatePending", "UpdatePending", note})
	}
	return events
}

// updateWaits reports whether the pods lack an update that nothing is bringing them. While they roll out, that is not yet known.
func updateWaits(status api.ControlPlaneStatus) bool {
	return status.UpdatePending && !meta.IsStatusConditionTrue(status.Conditions, api.RollingOut)
}

// conditionEvent returns the Event for a condition, and false if it needs none. before is nil if the condition is new.
func conditionEvent(before *metav1.Condition, now metav1.Condition, status api.ControlPlaneStatus) (event, bool) {
	isUnchanged := before != nil && before.Status == now.Status && before.Reason == now.Reason
	if isUnchanged || now.Type == api.Healthy && now.Status != metav1.ConditionTrue && !needsAttention(&now) {
		return event{}, false
	}
	if !needsAttention(&now) {
		isNews := needsAttention(before) || now.Type == api.Available
		return event{corev1.EventTypeNormal, now.Reason, now.Type, cmp.Or(now.Message, backToNormal[now.Type])}, isNews
	}

	changed := event{corev1.EventTypeWarning, now.Reason, now.Type, now.Message}
	isStarting := status.Initialization.ControlPlaneInitialized == nil && slices.Contains(startReasons, now.Reason)
	if isStarting || slices.Contains(progressReasons, now.Reason) {
		changed.eventType = corev1.EventTypeNormal
	}
	switch {
	case now.Type == api.HooksReady || now.Reason == api.ReasonWaitingForHook || now.Reason == api.ReasonCleanupFailed:
		// An API error about a hook's object may quote secret values, and more users can read Events than control planes.
		changed.note = fmt.Sprintf("the message of the condition %s has the details", now.Type)
	case now.Type == api.Paused:
		changed.note = "changes to the spec are not applied"
	case now.Type == api.RollingOut:
		changed.note = "the pods are being brought up to date"
	}
	return changed, true
}

// needsAttention reports whether a condition exists, and is not in its normal state.
func needsAttention(condition *metav1.Condition) bool {
	switch {
	case condition == nil:
		return false
	case condition.Type == api.Healthy: // any other reason repeats that of Available
		return condition.Reason == api.ReasonUnhealthy || condition.Reason == api.ReasonNoReport
	}
	return (condition.Status == metav1.ConditionTrue) == slices.Contains(activities, condition.Type)
}

// recordEvents emits the Events for the change from the given status to the one that has just been stored.
func (p *controlPlane) recordEvents(before api.ControlPlaneStatus) {
	for _, e := range eventsFor(before, p.Status, p.expectsWorkers()) {
		p.events.Eventf(p.NacelleControlPlane, nil, e.eventType, e.reason, e.action, "%s", e.note)
	}
}
