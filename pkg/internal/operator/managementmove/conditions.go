package managementmove

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// blockedAfter is how long a step may fail before the move counts as blocked. Most steps wait for a moment.
const blockedAfter = time.Minute

// setConditions derives the conditions from the phase. Done also says what blocks the move.
func setConditions(move *api.NacelleMove) {
	status := &move.Status
	set := func(conditionType string, trueIn api.MovePhase) {
		condition := metav1.Condition{
			Type: conditionType, Status: metav1.ConditionFalse, Reason: string(status.Phase), ObservedGeneration: move.Generation,
		}
		switch {
		case status.Phase == trueIn:
			condition.Status, condition.Message = metav1.ConditionTrue, status.Message
		case conditionType == api.MoveDoneCondition && !status.StuckSince.IsZero() && time.Since(status.StuckSince.Time) >= blockedAfter:
			condition.Message = status.Message
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	set(api.MoveDoneCondition, api.MoveDone)
	set(api.MoveFailedCondition, api.MoveFailed)
}

// isBlocked reports whether the conditions say that the move is blocked.
func isBlocked(status api.MoveStatus) bool {
	done := meta.FindStatusCondition(status.Conditions, api.MoveDoneCondition)
	return done != nil && done.Status == metav1.ConditionFalse && done.Message != ""
}

// recordPhase emits an Event for the phase that the move has just entered, or has become blocked in. It quotes no error,
// because one about a Secret may have secret values, and more users can read Events than moves.
func (s *scope) recordPhase() {
	phase := s.move.Status.Phase
	eventType, note := corev1.EventTypeNormal, "the move is in the phase "+string(phase)
	switch {
	case !s.move.Status.StuckSince.IsZero():
		eventType, note = corev1.EventTypeWarning, note+", and is blocked; status.message says why"
	case phase == api.MoveRollingBack || phase == api.MoveFailed:
		eventType, note = corev1.EventTypeWarning, note+"; status.failure says why"
	}
	s.Events.Eventf(s.move, nil, eventType, string(phase), "Move", "%s", note)
}
