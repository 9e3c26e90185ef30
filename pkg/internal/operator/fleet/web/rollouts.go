package web

import (
	"slices"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
)

// maxDoneRollouts is the most finished rollouts that the page shows.
const maxDoneRollouts = 3

// rollout is the progress of one NacelleRollout.
type rollout struct {
	*api.NacelleRollout
	clock
	ID       string
	Open     bool
	Filter   group
	Finished int
	Segments []segment
	// Notable holds the control planes that are in progress, or have not gone well. It and Events are set only if Open is.
	Notable []api.RolloutTenant
	Events  eventList
}

// segment is a part of a rollout's bar.
type segment struct {
	Class, Title   string
	Count          int
	Start, Percent float64
}

func newRollout(object *api.NacelleRollout, snapshot fleet.Snapshot, q query, at clock) rollout {
	key, tenants := fleet.Key(object.Namespace, object.Name), object.Status.Tenants
	r := rollout{
		NacelleRollout: object, clock: at, ID: "rollout/" + key,
		Filter: q.group(rolloutTag, key, len(tenants)), Finished: fleet.Finished(object),
	}
	r.Open = slices.Contains(q.open, r.ID)
	counts := map[string]int{}
	for _, tenant := range tenants {
		outcome := outcomeOf(tenant.Phase)
		counts[outcome]++
		if r.Open && outcome != "upgraded" && outcome != "rehearsed" && outcome != "pending" {
			r.Notable = append(r.Notable, tenant)
		}
	}
	start := 0.0
	for _, s := range []segment{
		{Class: "good", Title: "upgraded"}, {Class: "good", Title: "rehearsed"}, {Class: "skipped", Title: "skipped"},
		{Class: "bad", Title: "went back"}, {Class: "bad", Title: "failed"},
		{Class: "active", Title: "in progress"}, {Class: "pending", Title: "pending"},
	} {
		if s.Count = counts[s.Title]; s.Count > 0 {
			s.Start, s.Percent = start, percent(s.Count, len(tenants))
			start += s.Percent
			r.Segments = append(r.Segments, s)
		}
	}
	if r.Open {
		r.Events = eventsOf(snapshot, api.RolloutKind, object, at)
	}
	return r
}

// outcomeOf returns the title of the segment that counts a phase.
func outcomeOf(phase api.TenantPhase) string {
	switch phase {
	case "", api.TenantPending:
		return "pending"
	case api.TenantUpgraded:
		return "upgraded"
	case api.TenantRehearsed:
		return "rehearsed"
	case api.TenantSkipped:
		return "skipped"
	case api.TenantWentBack:
		return "went back"
	case api.TenantFailed:
		return "failed"
	}
	return "in progress"
}
