package nodeupgrade

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/textlist"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// SkipReason says why a rollout leaves a node out.
type SkipReason string

// The reasons. See advice for their meanings.
const (
	Kubeadm      SkipReason = "Kubeadm"
	NotReady     SkipReason = "NotReady"
	Foreground   SkipReason = "Foreground"
	EarlierAgent SkipReason = "EarlierAgent"
	NoAnswer     SkipReason = "NoAnswer"
)

var advice = map[SkipReason]string{
	Kubeadm:      "not joined by `nacelle join`; upgrade the kubelet as kubeadm describes, and the agent with the server's --agent-image",
	NotReady:     "not Ready; repair the node or delete it, and run `nacelle upgrade nodes`",
	Foreground:   "the agent runs in the foreground; run `nacelle upgrade` on the machine, and restart the agent",
	EarlierAgent: "the agent is from before `nacelle upgrade nodes`; run `sudo nacelle upgrade` on the machine, this once",
	NoAnswer:     "the agent doesn't answer; see `journalctl -u nacelle-agent` on the machine, or run `sudo nacelle upgrade` there",
}

// Skipped holds the names of the nodes that a rollout leaves out.
type Skipped map[SkipReason][]string

// Add adds a node.
func (s *Skipped) Add(reason SkipReason, node string) {
	if *s == nil {
		*s = Skipped{}
	}
	(*s)[reason] = append((*s)[reason], node)
}

// Lines returns a line for each reason, which names up to maxNames nodes and says what to do about them.
func (s Skipped) Lines(maxNames int) []string {
	var lines []string
	for _, reason := range slices.Sorted(maps.Keys(s)) {
		nodes := s[reason]
		names := textlist.FirstFew(nodes, maxNames, ", ")
		what, isKnown := advice[reason]
		if !isKnown { // from a later version
			what = string(reason)
		}
		lines = append(lines, names+": "+what)
	}
	return lines
}

// Joined returns how many of the nodes `nacelle join` has joined. Only those are a rollout's to upgrade.
func (s Skipped) Joined() int {
	count := 0
	for reason, nodes := range s {
		if reason != Kubeadm {
			count += len(nodes)
		}
	}
	return count
}

// Plan sorts the nodes that don't run a version into those that can be upgraded to it and those that can't.
type Plan struct {
	Target  Version
	Pending []string
	Skipped Skipped
}

// Add adds a node, unless it already runs the target.
func (p *Plan) Add(node *corev1.Node) {
	_, isJoined := node.Labels[cluster.JoinedLabel]
	switch report := ReportOf(node); {
	case !isJoined:
		p.Skipped.Add(Kubeadm, node.Name)
	case report.Version == p.Target:
	case !IsReady(node):
		p.Skipped.Add(NotReady, node.Name)
	case report.Version == Version{}:
		p.Skipped.Add(EarlierAgent, node.Name)
	case report.Foreground:
		p.Skipped.Add(Foreground, node.Name)
	default:
		p.Pending = append(p.Pending, node.Name)
	}
}

// Outdated returns how many of the nodes that `nacelle join` joined don't run the target.
func (p *Plan) Outdated() int { return len(p.Pending) + p.Skipped.Joined() }

// IsReady reports whether the Node is Ready.
func IsReady(node *corev1.Node) bool {
	return cluster.ReadyCondition(node).Status == corev1.ConditionTrue
}

// CheckServed returns an error if the target's kubelet is newer than the minor version that is served.
func CheckServed(target Version, served cluster.Minor) error {
	if own := cluster.MinorOf(target.Kubernetes); served < own {
		return fmt.Errorf("the cluster serves Kubernetes %s, and a kubelet must not be newer, but the server's binary has %s; "+
			"first raise the server's --kubernetes-version to %s", served, target.Kubernetes, own)
	}
	return nil
}
