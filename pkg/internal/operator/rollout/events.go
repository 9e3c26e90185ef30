package rollout

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

const eventAction = "Rollout"

// emitEvents reports the phases that have changed. A control plane gets an Event for each, and the rollout one for its own and
// for the end of each turn.
func (c *Controller) emitEvents(
	before api.RolloutStatus, rollout *api.NacelleRollout, planes map[types.NamespacedName]*api.NacelleControlPlane,
) {
	status := rollout.Status
	if status.Phase != before.Phase {
		c.Events.Eventf(rollout, nil, eventType(status.Phase == api.RolloutHalted), string(status.Phase), eventAction,
			"%s", shorten(status.Message))
	}
	phases := map[types.NamespacedName]api.TenantPhase{}
	for _, entry := range before.Tenants {
		phases[keyOf(entry)] = entry.Phase
	}
	for _, entry := range status.Tenants {
		plane := planes[keyOf(entry)]
		if plane == nil || entry.Phase == api.TenantPending || entry.Phase == phases[keyOf(entry)] {
			continue
		}
		// A control plane that was skipped without a turn is not one that the rollout is for.
		isWarning := entry.Phase == api.TenantGoingBack || entry.Phase == api.TenantWentBack || entry.Phase == api.TenantFailed ||
			entry.Phase == api.TenantSkipped && entry.Image != "" && entry.Message != messageUpToDate
		note := strings.TrimSuffix(string(entry.Phase)+": "+entry.Message, ": ")
		c.Events.Eventf(plane, rollout, eventType(isWarning), "Rollout"+string(entry.Phase), eventAction,
			"NacelleRollout %s: %s", client.ObjectKeyFromObject(rollout), note)
		if !isActive(entry.Phase) {
			c.Events.Eventf(rollout, plane, eventType(isWarning), string(entry.Phase), eventAction, "%s: %s", keyOf(entry), note)
		}
	}
}

func eventType(isWarning bool) string {
	if isWarning {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
}
