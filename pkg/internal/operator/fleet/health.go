package fleet

import (
	"cmp"
	"slices"
)

// This file defines what healthy, needing attention and worst mean, for the command and the page alike. examine.go has
// the conditions of each Reason. docs/guides/fleet.md describes both.

// State sums up a control plane in one word. `nacelle fleet -o json` prints it, so never change one.
type State string

// These are the states.
const (
	Unhealthy State = "Unhealthy"
	Unknown   State = "Unknown"
	Warning   State = "Warning"
	Deleting  State = "Deleting"
	Paused    State = "Paused"
	Stopped   State = "Stopped"
	Healthy   State = "Healthy"
)

// States returns every State, the worst first.
func States() []State {
	return []State{Unhealthy, Unknown, Warning, Deleting, Paused, Stopped, Healthy}
}

// Reason is a kind of Finding. The lower, the worse.
type Reason int

const (
	unavailable Reason = iota
	serverUnhealthy
	statusUnknown
	deletionBlocked
	rolloutFailed
	credentialExpiring
	lowHeadroom
	replicasNotReady
	nodesNotReady
	backupOverdue
	notConfigured
	upgradeBlocked
	backupUnverified
	serverWarning

	// The reasons below need no attention: someone has asked for them, or they can wait.

	deleting
	paused
	stopped
	updating
	rolloutSkipped
	updatePending
	healthNotReported
)

// reasons gives each Reason its name in JSON, which must never change, its heading on the page, and the state it leads to.
var reasons = [...]struct {
	name, title string
	state       State
}{
	unavailable:        {"Unavailable", "Not available", Unhealthy},
	serverUnhealthy:    {"ServerUnhealthy", "Server unhealthy", Unhealthy},
	statusUnknown:      {"StatusUnknown", "Status unknown", Unknown},
	deletionBlocked:    {"DeletionBlocked", "Deletion blocked", Deleting},
	rolloutFailed:      {"RolloutFailed", "Failed in a rollout", Warning},
	credentialExpiring: {"CredentialExpiring", "Credential near expiry", Warning},
	lowHeadroom:        {"LowHeadroom", "Low headroom", Warning},
	replicasNotReady:   {"ReplicasNotReady", "Replicas not ready", Warning},
	nodesNotReady:      {"NodesNotReady", "Nodes not ready", Warning},
	backupOverdue:      {"BackupOverdue", "Backup overdue", Warning},
	notConfigured:      {"NotConfigured", "Spec not applied", Warning},
	upgradeBlocked:     {"UpgradeBlocked", "Upgrade blocked", Warning},
	backupUnverified:   {"BackupUnverified", "Backup not verified", Warning},
	serverWarning:      {"ServerWarning", "Server warnings", Warning},
	deleting:           {"Deleting", "Being deleted", Deleting},
	paused:             {"Paused", "Paused", Paused},
	stopped:            {"Stopped", "Stopped", Stopped},
	updating:           {"Updating", "Updating", Healthy},
	rolloutSkipped:     {"RolloutSkipped", "Skipped by a rollout", Healthy},
	updatePending:      {"UpdatePending", "Update pending", Healthy},
	healthNotReported:  {"HealthNotReported", "Health not reported", Healthy},
}

func (r Reason) String() string { return reasons[r].name }

// MarshalText implements encoding.TextMarshaler.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Title returns a heading for the control planes that have this reason.
func (r Reason) Title() string { return reasons[r].title }

// State returns the state of a control plane whose worst finding has this reason.
func (r Reason) State() State { return reasons[r].state }

// NeedsAttention reports whether someone should act on a finding with this reason.
func (r Reason) NeedsAttention() bool { return r < deleting }

// Finding is one thing worth saying about a control plane. Its message is one line, and safe to print.
type Finding struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// State returns the state that the worst finding leads to.
func (m Member) State() State {
	if len(m.Findings) == 0 {
		return Healthy
	}
	return m.Findings[0].Reason.State()
}

// IsHealthy reports whether the control plane is known to serve its users. As with `nacelle status`, warnings don't count.
func (m Member) IsHealthy() bool { return m.State() == Healthy || m.State() == Warning }

// NeedsAttention reports whether someone should act on one of the findings.
func (m Member) NeedsAttention() bool {
	return len(m.Findings) > 0 && m.Findings[0].Reason.NeedsAttention()
}

// worstFirst orders members by their worst finding, then by their second worst and so on, and last by name.
func worstFirst(a, b Member) int {
	ranks := func(m Member) (ranks []int) {
		for _, finding := range m.Findings {
			ranks = append(ranks, int(finding.Reason))
		}
		return append(ranks, len(reasons)) // no further finding is better than any
	}
	return cmp.Or(slices.Compare(ranks(a), ranks(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
