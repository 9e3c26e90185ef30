package rollout

import (
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

const (
	// maxGap is the longest time between two looks that counts as watched.
	maxGap = time.Minute
	// recoveryRatio is how much healthy time makes up for one unit of unhealthy time. So a control plane that keeps failing
	// briefly uses up its grace period too.
	recoveryRatio = 10
)

// clock measures how long the operator has watched a control plane in one phase. It is kept only in memory, so that the time for
// which the operator was down counts neither for the control plane nor against it.
type clock struct {
	phase api.TenantPhase
	// lastLook is zero if the last look showed nothing.
	lastLook   time.Time
	wasHealthy bool
	// watched is all of that time. healthy is the part between two looks that found no problem, and goes on from the status.
	// unhealthy is the rest, less what has been made up for.
	watched, healthy, unhealthy time.Duration
}

// in returns the clock for an entry, which starts again when the phase has changed.
func (c clock) in(entry api.RolloutTenant) clock {
	if c.phase == entry.Phase {
		return c
	}
	return clock{phase: entry.Phase, healthy: time.Duration(entry.SoakedSeconds) * time.Second}
}

// after returns the clock after a look.
func (c clock) after(now time.Time, isHealthy bool) clock {
	if gap := now.Sub(c.lastLook); !c.lastLook.IsZero() {
		c.watched += min(gap, maxGap)
		switch {
		case !isHealthy && !c.wasHealthy:
			c.unhealthy += min(gap, maxGap)
		case !isHealthy || !c.wasHealthy: // it changed at some time in between
			c.unhealthy += min(gap, maxGap) / 2
		case gap <= maxGap:
			c.healthy += gap
			c.unhealthy = max(0, c.unhealthy-gap/recoveryRatio)
		}
	}
	c.lastLook, c.wasHealthy = now, isHealthy
	return c
}

// stopped returns a clock that doesn't count the time until the next look.
func (c clock) stopped() clock {
	c.lastLook = time.Time{}
	return c
}
