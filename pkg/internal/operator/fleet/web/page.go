package web

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
)

// page is the data of the templates.
type page struct {
	overview
	Snapshot fleet.Snapshot
	Scope    fleet.Scope
	Cluster  string
	Query    query
	Columns  []column
	Rows     []tableRow
	Rollouts []rollout
	// OlderRollouts is the number of finished rollouts that are left out.
	OlderRollouts int
	clock
}

func newPage(snapshot fleet.Snapshot, scope fleet.Scope, cluster string, q query, now time.Time) page {
	judged, at := fleet.Judge(snapshot, scope, now), clock{now}
	p := page{
		overview: newOverview(judged, q), clock: at,
		Snapshot: snapshot, Scope: scope, Cluster: cluster, Query: q, Columns: q.columns(),
	}
	for _, member := range q.choose(judged.Members) {
		row := tableRow{Member: member, clock: at, ID: "plane/" + member.Key(), ShowNamespace: scope.Namespace == ""}
		if row.Open = slices.Contains(q.open, row.ID); row.Open {
			row.Events = eventsOf(snapshot, api.ControlPlaneKind, member, at)
		}
		p.Rows = append(p.Rows, row)
	}
	done := 0
	for _, object := range judged.Rollouts {
		if object.Status.Phase == api.RolloutDone {
			done++
		}
		if done > maxDoneRollouts {
			p.OlderRollouts++
		} else {
			p.Rollouts = append(p.Rollouts, newRollout(object, snapshot, q, at))
		}
	}
	return p
}

// RolloutsNotInstalled reports whether the cluster lacks the CRD of rollouts.
func (p page) RolloutsNotInstalled() bool { return fleet.IsNotInstalled(p.Snapshot.RolloutsErr) }

// clock formats times for the templates.
type clock struct{ Now time.Time }

// moment is a time as the page shows it: how far away it is, and exactly in a tooltip.
type moment struct{ Exact, Relative string }

// At returns the zero moment for the zero time.
func (c clock) At(t metav1.Time) moment {
	if t.IsZero() {
		return moment{}
	}
	return moment{t.UTC().Format(time.RFC3339), fleet.Relative(t.Time, c.Now)}
}

// Every formats the interval of a schedule.
func (clock) Every(seconds int64) string {
	return duration.HumanDuration(time.Duration(seconds) * time.Second)
}

// tableRow is one control plane in the table.
type tableRow struct {
	fleet.Member
	clock
	ID                  string
	ShowNamespace, Open bool
	// Events is set only if the row is open.
	Events eventList
}

// Has reports whether one of the findings has the reason of that name.
func (r tableRow) Has(reason string) bool {
	return slices.ContainsFunc(r.Findings, func(finding fleet.Finding) bool { return finding.Reason.String() == reason })
}

// Gauges returns the use of the server's limited resources.
func (r tableRow) Gauges() []fleet.Gauge { return fleet.Gauges(r.Status.Server) }

// MoreFindings returns the number of findings that the row has no room for.
func (r tableRow) MoreFindings() int { return max(len(r.Findings)-1, 0) }

// MoreNodes returns the number of nodes that the status doesn't list.
func (r tableRow) MoreNodes() int {
	return max(int(r.Status.Server.Nodes.Total)-len(r.Status.Server.Nodes.Items), 0)
}

// IsUsual reports whether a condition has the status that it has in a control plane at rest.
func (tableRow) IsUsual(condition metav1.Condition) bool {
	switch condition.Type {
	case api.RollingOut, api.Upgrading, api.Paused, api.Deleting:
		return condition.Status == metav1.ConditionFalse
	}
	return condition.Status == metav1.ConditionTrue
}
