package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/shell"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/restore"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

// Rehearsal takes a copy of a cluster through the steps of an upgrade to this binary.
type Rehearsal struct {
	Job
	// Server holds the settings of the cluster's server.
	Server server.Config
	// To is the minor version to serve in the end. If it is zero, the copy only keeps serving the cluster's own.
	To cluster.Minor
	// Ignored and CallWindow say which findings don't block the upgrade.
	Ignored    []string
	CallWindow time.Duration
	// StepCommand holds the arguments with which this binary calls RunStep.
	StepCommand []string
}

// Outcome is the result of a rehearsal. `nacelle upgrade rehearse -o json` prints it, so add fields but never change one.
type Outcome struct {
	Passed bool `json:"passed"`
	// Problem says why the rehearsal failed.
	Problem string `json:"problem,omitempty"`
	// KubernetesVersion is the version in the binary that ran the copy.
	KubernetesVersion string `json:"kubernetesVersion"`
	// Steps lists the starts of the copy that passed.
	Steps []Step `json:"steps"`
	// Check is nil unless the served version was to rise, and the rehearsal got as far as the check.
	Check *upgradecheck.Report `json:"upgradeCheck,omitempty"`
	// Notes say in what the copy differed from the cluster.
	Notes []string `json:"notes"`
}

// Step is one start of the copy.
type Step struct {
	Served  cluster.Minor `json:"servedKubernetesVersion"`
	Objects int           `json:"objects"`
}

// source is the data that a rehearsal runs on.
type source struct {
	backup.Header
	// restore puts the data into an empty directory.
	restore func(restore.Job) error
	// live is the running server's own upgrade check. It is nil for a backup, and if the served version is not to rise.
	live  *upgradecheck.Report
	notes []string
}

// OnBackup rehearses on a backup. An error means that there is no outcome, for example because the backup is damaged.
func (r Rehearsal) OnBackup(ctx context.Context, reader *backup.Reader) (Outcome, error) {
	from := source{Header: reader.Header, restore: func(job restore.Job) error { return job.DataOnly(ctx, reader) }}
	var missing []string
	for _, flag := range r.Server.MissingFlags(reader.Manifest.UpstreamFlags) {
		missing = append(missing, flag.String())
	}
	if len(missing) > 0 {
		from.notes = append(from.notes, "The backup's server had flags that the copy lacked: "+shell.Line(missing...))
	}
	return r.run(ctx, from)
}

func (r Rehearsal) run(ctx context.Context, from source) (Outcome, error) {
	first := max(from.Manifest.Minor(), cluster.OldestMinor)
	if _, err := from.Manifest.Next("the cluster", max(r.To, from.Manifest.Minor())); err != nil {
		return Outcome{}, err
	}
	if r.To != 0 && r.To < first {
		return Outcome{}, fmt.Errorf("the cluster serves Kubernetes %s, and the version never falls to %s", first, r.To)
	}
	outcome := Outcome{KubernetesVersion: version.Kubernetes, Steps: []Step{}, Notes: append([]string{}, from.notes...)}
	if own := from.Manifest.Minor(); own < first {
		// The copy can't serve the version on which the check must run, so the running server's check stands in for it.
		if from.live == nil {
			return Outcome{}, fmt.Errorf("the backup is at Kubernetes %s, which this Nacelle can't serve, so it can't check the upgrade\n"+
				"Rehearse with a Nacelle that serves both %[1]s and %s", own, first)
		}
		outcome.Check = from.live
		outcome.Notes = append(outcome.Notes, fmt.Sprintf("The copy can't serve Kubernetes %s, so the check is the tenant's own.", own))
		if outcome.Problem = r.judge(outcome.Check, nil); outcome.Problem != "" {
			return outcome, nil
		}
	}
	settings, err := r.Server.ForCopy(from.Identity, from.Settings.Network, first)
	if err != nil {
		outcome.Problem = fmt.Sprintf("with Kubernetes %s, the server would not start: %v", version.Kubernetes, err)
		return outcome, nil
	}
	data, keys, remove, err := r.makeScratchDirs()
	if err != nil {
		return Outcome{}, err
	}
	defer remove()
	if err := from.restore(r.restoreInto(data)); err != nil {
		return Outcome{}, err
	}

	for served := first; served <= max(r.To, first); served++ {
		fmt.Fprintf(r.Progress, "Starting the copy, serving Kubernetes %s\n", served)
		settings.Cluster.KubernetesVersion = served
		result, err := r.runInSandbox(ctx, stepOrder{
			Data: data, Keys: keys, Identity: from.Identity, Settings: settings, Check: served < r.To, Verbosity: r.Server.Verbosity,
		})
		if err != nil {
			return Outcome{}, err
		}
		if result.Problem != "" {
			outcome.Problem = fmt.Sprintf("the copy fails while it serves Kubernetes %s: %s", served, result.Problem)
			return outcome, nil
		}
		outcome.Steps = append(outcome.Steps, Step{Served: served, Objects: result.Objects})
		if result.Check != nil {
			outcome.Check = result.Check
			if outcome.Problem = r.judge(outcome.Check, unknownToACopy(from.live)); outcome.Problem != "" {
				return outcome, nil
			}
		}
	}
	outcome.Passed = true
	return outcome, nil
}

// judge adds more findings to the report and marks those that are ignored. It returns why the upgrade is blocked, or "".
func (r Rehearsal) judge(report *upgradecheck.Report, more []upgradecheck.Finding) (problem string) {
	report.Findings = append(report.Findings, more...)
	report.Ignore(r.Ignored, r.CallWindow, time.Now())
	var ids, messages []string
	for _, finding := range report.Blocking() {
		if !slices.Contains(ids, finding.ID) {
			ids, messages = append(ids, finding.ID), append(messages, finding.Message)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	// The IDs come first, because a long message is cut off.
	return fmt.Sprintf("the upgrade to Kubernetes %s is blocked by %s. %s",
		report.Next, strings.Join(ids, ", "), strings.Join(messages, ". "))
}

// Summary describes the outcome in one line.
func (o Outcome) Summary() string {
	if !o.Passed {
		return strings.ReplaceAll(o.Problem, "\n", "; ")
	}
	var served []string
	for _, step := range o.Steps {
		served = append(served, step.Served.String())
	}
	return fmt.Sprintf("a copy on %s served Kubernetes %s, and read all %d objects",
		o.KubernetesVersion, strings.Join(served, " and then "), o.Steps[len(o.Steps)-1].Objects)
}

// Text formats the outcome for a terminal. It leaves out Problem.
func (o Outcome) Text() string {
	var text strings.Builder
	if len(o.Steps) == 0 && o.Check != nil {
		fmt.Fprintln(&text, o.Check.Text())
	}
	for i, step := range o.Steps {
		fmt.Fprintf(&text, "Serving Kubernetes %s, the copy got ready and read %d objects.\n", step.Served, step.Objects)
		if i == 0 && o.Check != nil {
			fmt.Fprintf(&text, "\n%s\n", o.Check.Text())
		}
	}
	for _, note := range o.Notes {
		fmt.Fprintln(&text, note)
	}
	if o.Passed {
		fmt.Fprintln(&text, "The rehearsal passed.")
	}
	return text.String()
}
