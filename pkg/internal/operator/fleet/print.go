package fleet

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// maxMessage and maxVersion are the most characters that those columns get. -o json has the whole text.
const maxMessage, maxVersion = 160, 40

// Report is what `nacelle fleet -o json` prints. Scripts read it, so add fields but never change one.
type Report struct {
	Healthy bool `json:"healthy"`
	// Stale is true while --watch has lost the cluster. The control planes are then as it last saw them.
	Stale         bool           `json:"stale,omitempty"`
	ControlPlanes []MemberReport `json:"controlPlanes"`
}

// MemberReport is one control plane in a Report.
type MemberReport struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Healthy   bool      `json:"healthy"`
	State     State     `json:"state"`
	Version   string    `json:"version"`
	Findings  []Finding `json:"findings"`
}

// Report returns the fleet in the form that scripts read. Its lists are never nil.
func (f Fleet) Report() Report {
	report := Report{Healthy: f.IsHealthy(), ControlPlanes: []MemberReport{}}
	for _, m := range f.Members {
		report.ControlPlanes = append(report.ControlPlanes, MemberReport{
			Namespace: m.Namespace, Name: m.Name, Healthy: m.IsHealthy(), State: m.State(),
			Version: oneLine(m.Status.Version), Findings: append([]Finding{}, m.Findings...),
		})
	}
	return report
}

// Table returns a heading and a line for each member, or "" if there is no member.
func (f Fleet) Table(scope Scope, now time.Time) string {
	if len(f.Members) == 0 {
		return ""
	}
	rows := []row{heading()}
	for _, member := range f.Members {
		rows = append(rows, rowOf(member, now))
	}
	return strings.Join(align(rows, scope), "\n") + "\n"
}

// row is the cells of one line of the table.
type row struct{ namespace, name, planeType, state, version, nodes, fullest, backup, message string }

func heading() row {
	return row{"NAMESPACE", "NAME", "TYPE", "STATE", "VERSION", "NODES", "FULLEST", "BACKUP", "MESSAGE"}
}

func rowOf(m Member, now time.Time) row {
	version := m.Version()
	if next := m.NextVersion(); next != "" {
		version = m.Status.Version + "->" + next
	}
	r := row{
		namespace: m.Namespace, name: m.Name, planeType: string(m.Spec.Type), state: string(m.State()),
		version: shorten(oneLine(version), maxVersion), nodes: m.Nodes(), fullest: none, backup: m.Backup(now),
	}
	if gauge := m.Fullest(); gauge.Name != "" {
		r.fullest = fmt.Sprintf("%s %d%%", gauge.Name, gauge.Percent)
	}
	if len(m.Findings) > 0 {
		r.message = shorten(m.Findings[0].Message, maxMessage)
	}
	if len(m.Findings) > 1 {
		r.message += fmt.Sprintf(" (+%d more)", len(m.Findings)-1)
	}
	return r
}

// align returns a line for each row, with the cells in columns.
func align(rows []row, scope Scope) (lines []string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		cells := []string{r.namespace, r.name, r.planeType, r.state, r.version, r.nodes, r.fullest, r.backup, r.message}
		if scope.Namespace != "" {
			cells = cells[1:]
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // writing to a strings.Builder can't fail
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// RolloutLines returns a line for each rollout that is not done. If err kept the rollouts from being read, a line says so.
func (f Fleet) RolloutLines(err error) (lines []string) {
	// A cluster without the CRD has no rollouts, so nothing is missing.
	if err != nil && !IsNotInstalled(err) {
		lines = append(lines, "Can't read the rollouts: "+oneLine(err.Error()))
	}
	for _, rollout := range f.Rollouts {
		if status := rollout.Status; status.Phase != api.RolloutDone {
			line := fmt.Sprintf("Rollout %s is %s, with %d of %d finished", Key(rollout.Namespace, rollout.Name),
				cmp.Or(status.Phase, "new"), Finished(rollout), len(status.Tenants))
			lines = append(lines, oneLine(withDetail(line, shorten(status.Message, maxMessage))))
		}
	}
	return lines
}
