package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// This file finds what is wrong with one control plane in its present phase, and for how long. It makes no requests.

// turn is a control plane that the rollout is working on.
type turn struct {
	facts
	rollout settings
	entry   api.RolloutTenant
	// record is zero unless this rollout has taken the control plane.
	record record
	// isEdited means that someone else has changed the record's phase. isAhead means that the saved status lacks its last step.
	isEdited, isAhead bool
	// problem is what is wrong in this phase, or nil. The clock has counted it.
	problem error
	clock   clock
	now     time.Time
}

// newTurn takes a look into account. The record is written before the status, so its phase counts if it is the next one.
func newTurn(rollout settings, entry api.RolloutTenant, f facts, last clock, now time.Time) turn {
	t := turn{facts: f, rollout: rollout, entry: entry, now: now}
	if f.plane != nil {
		t.record, t.isEdited = rollout.ownRecord(f.plane, entry.Phase)
	}
	if t.record.ID != "" && entry.Phase != api.TenantGoingBack && entry.Phase != t.record.Phase {
		t.entry, t.isAhead = enter(entry, t.record.Phase, "", now), true
	}
	if entry.Phase == api.TenantRehearsing && rollout.onlyRehearses(f.plane) { // the informer's copy had no managed fields to tell from
		t.entry.Canary = false
	}
	t.clock = last.in(t.entry)
	if f.plane == nil || whyNotNow(f.plane) != "" || f.unseen != nil && t.record.inFirstStep() {
		t.clock = t.clock.stopped()
		return t
	}
	t.problem = t.findProblem()
	t.clock = t.clock.after(now, t.problem == nil)
	if f.unseen == nil {
		t.entry.HostingNodes = f.hostingNodes
	}
	if t.entry.Phase == api.TenantSoaking && t.problem == nil && f.attempt == t.record.ID {
		t.entry.Image = f.running.Image
	}
	if t.entry.Phase == api.TenantSoaking && t.clock.healthy > 0 {
		t.entry.SoakedSeconds = max(t.entry.SoakedSeconds, int64(t.clock.healthy.Truncate(max(rollout.soak/10, time.Second)).Seconds()))
		if t.clock.healthy >= rollout.soak {
			t.entry.SoakedSeconds = int64(rollout.soak.Seconds())
		}
	}
	return t
}

func (t turn) findProblem() error {
	if t.unseen != nil {
		return t.unseen
	}
	switch t.entry.Phase {
	case api.TenantRehearsing:
		return cmp.Or(t.checkAtRest(), t.phaseErr)
	case api.TenantReplacingImage:
		if t.attempt != t.record.ID {
			return cmp.Or(checkConfigured(t.plane), errors.New("the operator has not applied the new image yet"))
		}
		return cmp.Or(t.checkPods(), checkStatusCaughtUp(t.plane))
	case api.TenantRaisingVersion:
		if upgrading := meta.FindStatusCondition(t.plane.Status.Conditions, api.Upgrading); upgrading != nil &&
			t.running.Served != cluster.MinorOf(t.record.To) {
			return errors.New("the second step has not begun: " + upgrading.Message)
		}
		if t.checkHealth() == nil && t.report.ServedVersion != cluster.MinorOf(t.record.To) {
			return fmt.Errorf("it still serves Kubernetes %s", t.report.ServedVersion)
		}
		return cmp.Or(t.checkAgainst(t.record.Baseline), checkStatusCaughtUp(t.plane))
	case api.TenantUpgradingNodes:
		if t.reportErr == nil && t.phaseErr == nil && (t.workers.Request.ID == "" || t.workers.Request.ID != t.workers.Rollout.RequestID) {
			return errors.New("the server has not taken up the request to upgrade the workers")
		}
		return cmp.Or(t.reportErr, t.phaseErr)
	case api.TenantGoingBack:
		if t.attempt == t.record.ID || t.running.Version != t.record.From || t.running.Image != t.record.FromImage {
			return cmp.Or(checkConfigured(t.plane), fmt.Errorf("its pods don't have the image %s again", t.record.FromImage))
		}
		if t.checkPods() != nil {
			return cmp.Or(t.phaseErr, t.checkPods())
		}
		return cmp.Or(t.checkHealth(), checkStatusCaughtUp(t.plane))
	}
	return t.checkAgainst(t.record.Baseline)
}

// checkNoThreat returns an error if the control plane may be about to halt the rollout. Pods that are only starting are no threat.
func (t turn) checkNoThreat() error {
	hasRestarted := func(pod tenant.Pod) bool { return !pod.Outdated && pod.Restarts > 0 }
	isReplaced := t.entry.Phase == api.TenantReplacingImage && t.attempt == t.record.ID
	isRaised := t.entry.Phase == api.TenantRaisingVersion && t.running.Served == cluster.MinorOf(t.record.To)
	switch {
	case t.problem == nil:
	case t.entry.Phase == api.TenantSoaking:
		return fmt.Errorf("%s has a problem in its soak", keyOf(t.entry))
	case (isReplaced || isRaised) && slices.ContainsFunc(t.pods, hasRestarted):
		return fmt.Errorf("a new pod of %s has restarted", keyOf(t.entry))
	case isRaised && t.checkPods() == nil:
		return fmt.Errorf("%s has a problem after its second step", keyOf(t.entry))
	}
	return nil
}
