// Package fleet implements `nacelle fleet`, which shows the health of many control planes at once. It runs on the user's
// machine, and only reads the management cluster's NacelleControlPlanes, NacelleRollouts, their Events and the operator's Lease.
package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
)

// Snapshot is what has been read from the management cluster. Its objects are shared, and must not be changed.
type Snapshot struct {
	ControlPlanes []*api.NacelleControlPlane
	Rollouts      []*api.NacelleRollout
	Events        []*corev1.Event
	// RolloutsErr and EventsErr say why those objects are missing or out of date.
	RolloutsErr, EventsErr error
	// OperatorErr says that no operator keeps the statuses up to date, if that is known.
	OperatorErr error
	// Lost says why all of it is out of date, and LostAt since when. Lost is nil while the cluster answers.
	Lost   error
	LostAt time.Time
}

// Fleet is a Snapshot as it is judged at one moment.
type Fleet struct {
	// Members has the worst first.
	Members []Member
	// Rollouts has those that have halted first and those that are done last, and otherwise the newest first.
	Rollouts []*api.NacelleRollout
}

// Member is one control plane of a Fleet.
type Member struct {
	*api.NacelleControlPlane
	// Findings has the worst first.
	Findings []Finding
	// Steps holds the control plane's progress in each rollout that has selected it, in the order of Fleet.Rollouts.
	Steps []Step
}

// Step is the progress of one control plane in one rollout.
type Step struct {
	api.RolloutTenant
	Rollout *api.NacelleRollout
}

// Judge decides the state of each control plane. If scope has a selector, it leaves out the rollouts that have none of them.
func Judge(snapshot Snapshot, scope Scope, now time.Time) Fleet {
	rollouts := slices.SortedFunc(slices.Values(snapshot.Rollouts), compareRollouts)
	steps := map[string][]Step{}
	for _, rollout := range rollouts {
		for _, tenant := range rollout.Status.Tenants {
			key := Key(tenant.Namespace, tenant.Name)
			steps[key] = append(steps[key], Step{tenant, rollout})
		}
	}

	var fleet Fleet
	hasMember := map[*api.NacelleRollout]bool{}
	for _, plane := range snapshot.ControlPlanes {
		member := Member{NacelleControlPlane: plane, Steps: steps[Key(plane.Namespace, plane.Name)]}
		member.Findings = examine(plane, member.Steps, snapshot.OperatorErr, now)
		fleet.Members = append(fleet.Members, member)
		for _, step := range member.Steps {
			hasMember[step.Rollout] = true
		}
	}
	slices.SortFunc(fleet.Members, worstFirst)
	fleet.Rollouts = slices.DeleteFunc(rollouts, func(r *api.NacelleRollout) bool { return scope.Selector != "" && !hasMember[r] })
	return fleet
}

func compareRollouts(a, b *api.NacelleRollout) int {
	rank := func(rollout *api.NacelleRollout) int {
		switch rollout.Status.Phase {
		case api.RolloutHalted:
			return 0
		case api.RolloutDone:
			return 2
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Key identifies an object among those of its kind.
func Key(namespace, name string) string { return namespace + "/" + name }

// Key identifies the member in its fleet.
func (m Member) Key() string { return Key(m.Namespace, m.Name) }

// Count returns the number of members that pass the test.
func (f Fleet) Count(test func(Member) bool) (count int) {
	for _, member := range f.Members {
		if test(member) {
			count++
		}
	}
	return count
}

// IsHealthy reports whether there are members, and all of them are healthy. An empty fleet is more likely a mistyped
// selector or namespace than good news.
func (f Fleet) IsHealthy() bool {
	return len(f.Members) > 0 && f.Count(Member.IsHealthy) == len(f.Members)
}

// Summary counts the members in each state, as in "12 control planes: 1 Unhealthy, 11 Healthy".
func (f Fleet) Summary() string {
	var counts []string
	for _, state := range States() {
		if count := f.Count(func(m Member) bool { return m.State() == state }); count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", state))
		}
	}
	return textlist.Plural(len(f.Members), "control plane") + ": " + strings.Join(counts, ", ")
}

// Finished returns the number of a rollout's control planes that have reached a last phase.
func Finished(rollout *api.NacelleRollout) (count int) {
	for _, tenant := range rollout.Status.Tenants {
		switch tenant.Phase {
		case api.TenantUpgraded, api.TenantRehearsed, api.TenantSkipped, api.TenantWentBack, api.TenantFailed:
			count++
		}
	}
	return count
}
