package nodeupgrade

import (
	"fmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// maxNamesInWarning is how many nodes a warning names.
const maxNamesInWarning = 10

// Warnings returns what `nacelle status` says while the plan has outdated nodes. automatic is the server's setting.
func (r *Rollout) Warnings(plan Plan, served cluster.Minor, automatic bool) []string {
	tooNew := CheckServed(plan.Target, served)
	switch {
	case r.Phase == Running:
		warning := "The workers are being upgraded, and `nacelle upgrade nodes` shows the progress."
		for _, last := range r.EventsAfter(r.EventCount - 1) {
			warning += " Latest: " + last
		}
		return []string{warning}
	case automatic && tooNew != nil:
		return []string{fmt.Sprintf("The automatic upgrade of the workers is waiting: %v.", tooNew)}
	case r.Phase == Halted:
		return []string{fmt.Sprintf("The upgrade of the workers has halted: %s. To go on, run `nacelle upgrade nodes`.", r.Problem)}
	case !automatic:
		return nil
	}
	skipped := Skipped{}
	for reason, nodes := range plan.Skipped {
		if reason != Kubeadm {
			skipped[reason] = nodes
		}
	}
	if silent := r.Skipped[NoAnswer]; len(silent) > 0 && len(plan.Pending) > 0 {
		skipped[NoAnswer] = silent
	}
	var warnings []string
	for _, line := range skipped.Lines(maxNamesInWarning) {
		warnings = append(warnings, "The automatic upgrade of the workers skips "+line+".")
	}
	return warnings
}
