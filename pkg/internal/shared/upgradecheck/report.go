// Package upgradecheck defines the report of what would break if a cluster served the next minor version of Kubernetes.
// The server builds the report. `nacelle upgrade check` and the operator fetch it, so both refuse for the same reasons.
package upgradecheck

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// Path is where the server serves its Report, on the API port.
const Path = "/nacelle/v1/upgrade-check"

// DefaultCallWindow is how long a call of an API counts as use of it. It is long enough to catch a daily job.
const DefaultCallWindow = "24h"

// ParseCallWindow parses the length of time for which a call of an API counts as use of it.
var ParseCallWindow = config.Duration(time.Second)

// Kind is a class of findings. It is the first part of a finding's ID.
type Kind string

// These are the kinds of findings.
const (
	API     Kind = "api"
	Backup  Kind = "backup"
	Flag    Kind = "flag"
	Kubelet Kind = "kubelet"
	Runtime Kind = "runtime"
	Stored  Kind = "stored"
)

// Report says what would break. `nacelle upgrade check -o json` prints it and other versions read it, so add fields but
// never change one.
type Report struct {
	// KubernetesVersion is the version in the server's binary.
	KubernetesVersion string        `json:"kubernetesVersion"`
	Served            cluster.Minor `json:"servedKubernetesVersion"`
	Next              cluster.Minor `json:"nextKubernetesVersion"`
	// CallsSince is the time from which calls of APIs are known. It is zero if the server doesn't say.
	CallsSince time.Time `json:"apiCallsSince,omitzero"`
	Findings   []Finding `json:"findings"`
	// Notes say what could not be checked.
	Notes []string `json:"notes"`
	// Flags are the server's upstream flags, for a client of the next version to judge. See FlagsToJudge.
	Flags []UpstreamFlag `json:"upstreamFlags,omitempty"`
}

// Finding is one thing that would break.
type Finding struct {
	// ID is the Kind, a slash, and the name of what is affected.
	ID      string `json:"id"`
	Message string `json:"message"`
	// Required means that the finding can't be ignored, because the server would not start.
	Required bool `json:"required,omitempty"`
	// LastCall is set if the finding is about an API, and the time of its latest call is known.
	LastCall time.Time `json:"lastCall,omitzero"`
	// Ignored says why the finding does not block the upgrade. It is empty if it does.
	Ignored string `json:"ignored,omitempty"`
}

// NewReport returns a report without findings, for a binary of the given full version.
func NewReport(binary string, served cluster.Minor) Report {
	return Report{KubernetesVersion: binary, Served: served, Next: served + 1, Findings: []Finding{}, Notes: []string{}}
}

// NewFinding returns a finding about the thing with the given name.
func NewFinding(kind Kind, name, format string, args ...any) Finding {
	return Finding{ID: string(kind) + "/" + name, Message: fmt.Sprintf(format, args...), Required: kind == Flag || kind == Backup}
}

// CanServeNext reports whether the server's binary knows the next version, which it does after the first step of an upgrade.
func (r Report) CanServeNext() bool { return cluster.MinorOf(r.KubernetesVersion) >= r.Next }

// ParseIgnored parses the ID of a finding to ignore, or a Kind to ignore all of its findings.
func ParseIgnored(text string) (string, error) {
	switch kind, _, _ := strings.Cut(text, "/"); Kind(kind) {
	case API, Kubelet, Runtime, Stored:
		return text, nil
	case Backup, Flag:
		return "", fmt.Errorf("%.80q can't be ignored, because the server would not start", text)
	default:
		return "", fmt.Errorf("found %.80q, want the ID of a finding, or one of %s, %s, %s and %s", text, API, Kubelet, Runtime, Stored)
	}
}

// Ignore marks the findings that don't block the upgrade: those whose ID or Kind is in names, and APIs that nobody has called
// within callWindow.
func (r *Report) Ignore(names []string, callWindow time.Duration, now time.Time) {
	for i := range r.Findings {
		finding := &r.Findings[i]
		kind, _, _ := strings.Cut(finding.ID, "/")
		switch {
		case finding.Required:
		case slices.Contains(names, finding.ID) || slices.Contains(names, kind):
			finding.Ignored = "on request"
		case !finding.LastCall.IsZero() && now.Sub(finding.LastCall) > callWindow:
			finding.Ignored = "no call for " + callWindow.String()
		}
	}
}

// Blocking returns the findings that are not ignored.
func (r Report) Blocking() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(finding Finding) bool { return finding.Ignored != "" })
}

// Text formats the report for a terminal.
func (r Report) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Kubernetes %s to %s, on a server with %s\n", r.Served, r.Next, r.KubernetesVersion)
	if !r.CallsSince.IsZero() {
		fmt.Fprintf(&text, "Calls of APIs are known since %s.\n", r.CallsSince.UTC().Format(time.RFC3339))
	}
	for _, finding := range r.Findings {
		fmt.Fprintf(&text, "\n%s", finding.ID)
		if finding.Ignored != "" {
			fmt.Fprintf(&text, " (ignored: %s)", finding.Ignored)
		}
		fmt.Fprintf(&text, "\n  %s.\n", finding.Message)
		if !finding.LastCall.IsZero() {
			fmt.Fprintf(&text, "  The last call was at %s.\n", finding.LastCall.UTC().Format(time.RFC3339))
		}
	}
	if len(r.Blocking()) == 0 {
		text.WriteString("\nNothing that was checked blocks the upgrade.\n")
	}
	if len(r.Notes) > 0 {
		fmt.Fprintf(&text, "\nNot known:\n- %s\n", strings.Join(r.Notes, "\n- "))
	}
	return text.String()
}
