package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

// These are reasons of the conditions while a rollout waits, or has selected nothing. Otherwise their reason is the phase.
const (
	reasonOutsideWindow = "OutsideMaintenanceWindow"
	reasonNoneSelected  = "NoneSelected"
)

// maxMessageBytes is the most that one control plane's message adds to the status, as JSON.
const maxMessageBytes = 500

var activePhases = []api.TenantPhase{
	api.TenantRehearsing, api.TenantReplacingImage, api.TenantSoaking, api.TenantRaisingVersion, api.TenantUpgradingNodes,
	api.TenantGoingBack,
}

// isActive reports whether it is a control plane's turn.
func isActive(phase api.TenantPhase) bool { return slices.Contains(activePhases, phase) }

// shorten returns the message as one line of limited length.
func shorten(message string) string {
	runes := []rune(strings.Join(strings.Fields(message), " "))
	for kept, suffix := min(len(runes), maxMessageBytes), ""; ; kept, suffix = kept*19/20, "…" {
		short := string(runes[:kept]) + suffix
		if text, _ := json.Marshal(short); len(text) <= maxMessageBytes {
			return short
		}
	}
}

// enter returns the entry in a phase, which may be the one that it has.
func enter(entry api.RolloutTenant, phase api.TenantPhase, message string, now time.Time) api.RolloutTenant {
	entry.Message = shorten(message)
	if entry.Phase == phase {
		return entry
	}
	entry.Phase, entry.Since, entry.SoakedSeconds = phase, metav1.NewTime(now).Rfc3339Copy(), 0
	if !isActive(phase) {
		entry.HostingNodes = nil
	}
	if phase == api.TenantPending || phase == api.TenantSkipped || phase == api.TenantRehearsed {
		entry.Canary = false
	}
	return entry
}

// whyHalted returns the message of the Halted condition if that is true, and otherwise "".
func whyHalted(status api.RolloutStatus) string {
	if meta.IsStatusConditionTrue(status.Conditions, api.RolloutConditionHalted) {
		return meta.FindStatusCondition(status.Conditions, api.RolloutConditionHalted).Message
	}
	return ""
}

// buildStatus sums up the entries. waiting says why no further control plane gets its turn, or is nil.
func buildStatus(rollout *api.NacelleRollout, tenants []api.RolloutTenant, halted string, waiting error) api.RolloutStatus {
	status := api.RolloutStatus{
		Tenants: tenants, DryRun: rollout.Spec.DryRun, ObservedGeneration: rollout.Generation,
		Conditions: slices.Clone(rollout.Status.Conditions), Phase: api.RolloutProgressing, Message: describeProgress(tenants),
	}
	hasActive := slices.ContainsFunc(tenants, func(entry api.RolloutTenant) bool { return isActive(entry.Phase) })
	hasPending := slices.ContainsFunc(tenants, func(entry api.RolloutTenant) bool { return entry.Phase == api.TenantPending })
	var reason string
	switch {
	case halted != "" && len(tenants) == 0:
		status.Phase, status.Message, reason = api.RolloutHalted, halted, reasonNoneSelected
	case halted != "":
		status.Phase, status.Message = api.RolloutHalted, "halted by "+halted+"; "+status.Message
	case len(tenants) > 0 && !hasActive && !hasPending:
		status.Phase = api.RolloutDone
	case waiting != nil:
		status.Phase, reason = api.RolloutWaiting, condition.Reason(waiting, api.ReasonFailed)
		status.Message = strings.TrimSuffix(condition.Message(waiting)+"; "+status.Message, "; ")
		if reason == string(api.RolloutPaused) {
			status.Phase = api.RolloutPaused
		}
	case !hasActive:
		isHeldUp := func(entry api.RolloutTenant) bool { return entry.Phase == api.TenantPending && entry.Message != "" }
		if i := slices.IndexFunc(tenants, isHeldUp); i >= 0 {
			status.Phase = api.RolloutWaiting
			status.Message = fmt.Sprintf("%s: %s; %s", keyOf(tenants[i]), tenants[i].Message, status.Message)
		}
	}
	if reason == "" {
		reason = string(status.Phase)
	}
	set := func(conditionType string, isTrue bool, message string) {
		next := metav1.Condition{
			Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, ObservedGeneration: rollout.Generation,
		}
		if isTrue {
			next.Status, next.Message = metav1.ConditionTrue, message
		}
		meta.SetStatusCondition(&status.Conditions, next)
	}
	set(api.RolloutConditionProgressing, hasActive || status.Phase != api.RolloutDone && halted == "", status.Message)
	set(api.RolloutConditionDone, status.Phase == api.RolloutDone, status.Message)
	set(api.RolloutConditionHalted, halted != "", halted)
	return status
}

// describeProgress returns a line such as "3 upgraded, 1 skipped, 2 in progress, 6 pending".
func describeProgress(tenants []api.RolloutTenant) string {
	counts := map[api.TenantPhase]int{}
	for _, entry := range tenants {
		if isActive(entry.Phase) {
			entry.Phase = ""
		}
		counts[entry.Phase]++
	}
	var parts []string
	for _, part := range []struct {
		phase api.TenantPhase
		words string
	}{
		{api.TenantUpgraded, "upgraded"}, {api.TenantRehearsed, "rehearsed"}, {api.TenantSkipped, "skipped"},
		{api.TenantWentBack, "went back"}, {api.TenantFailed, "failed"}, {"", "in progress"}, {api.TenantPending, "pending"},
	} {
		if count := counts[part.phase]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, part.words))
		}
	}
	return strings.Join(parts, ", ")
}

// hasEnded reports whether the rollout has nothing left to do.
func hasEnded(status api.RolloutStatus) bool {
	return meta.IsStatusConditionFalse(status.Conditions, api.RolloutConditionProgressing)
}
