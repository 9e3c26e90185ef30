package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

// This file decides what happens next to one control plane. It makes no requests.

const (
	// crashLimit is how often a new pod may restart before it is ready, and how often one may be lost during the soak.
	crashLimit = 3
	// rehearsalTimeout is for a rehearsal whose Job someone keeps deleting. The Job's own deadline is shorter.
	rehearsalTimeout = time.Hour
	// messageHalted is why a control plane that is no worse goes back.
	messageHalted = "the rollout halted before its second step"
	// messageUpToDate is why operatorImage skips a control plane that lacks nothing.
	messageUpToDate = "it already has the operator's image and templates"
	// waitingBecause separates why a control plane goes back from why it can't yet.
	waitingBecause = "; waiting, because "
)

// limits is what the rest of the rollout allows a turn.
type limits struct {
	halted bool
	// firstStep and secondStep say why that step may not begin, or are nil.
	firstStep, secondStep error
}

// step is a decision. If it has a record, that must be written to the control plane before the phase is entered.
type step struct {
	phase   api.TenantPhase
	message string
	record  *record
}

// decide returns the next step.
func (t turn) decide(allowed limits) step {
	phase := t.entry.Phase
	switch {
	case t.plane == nil && t.unseen != nil:
		return t.stay(t.entry.Message)
	case t.plane == nil || t.plane.DeletionTimestamp != nil:
		return step{phase: api.TenantSkipped, message: messageGone}
	case phase == api.TenantRehearsing && !t.isEdited:
		return t.rehearse(allowed)
	case t.record.ID == "":
		return step{phase: api.TenantSkipped, message: "someone removed or changed its annotation " + annotation + " during the upgrade"}
	case t.record.overruledBy(t.plane.Spec) != "":
		message := "someone else changed " + t.record.overruledBy(t.plane.Spec) + " during the upgrade"
		if t.record.isLeftToOwner(t.plane.Spec) {
			message += "; the second step waits until they remove the annotation " + annotation
		}
		return step{phase: api.TenantSkipped, message: message}
	case phase == api.TenantGoingBack:
		return t.awaitFormer()
	case t.record.inFirstStep() && allowed.halted && !isPaused(t.plane):
		return t.goBack(messageHalted)
	case whyNotNow(t.plane) != "":
		return t.stay("waiting, because " + whyNotNow(t.plane))
	case t.record.inFirstStep() && t.unseen != nil:
		return t.stay("waiting, because it can't be watched: " + condition.Message(t.unseen))
	case phase == api.TenantReplacingImage:
		return t.awaitImage()
	case phase == api.TenantSoaking:
		return t.soak(allowed)
	case phase == api.TenantRaisingVersion:
		return t.awaitVersion()
	}
	return t.awaitWorkers()
}

func (t turn) stay(message string) step { return step{phase: t.entry.Phase, message: message} }

// write waits for the status to catch up, so that the record is never two steps ahead of it.
func (t turn) write(next record, phase api.TenantPhase) step {
	if t.isAhead {
		return t.stay(t.entry.Message)
	}
	return step{phase: phase, record: new(next.in(phase, t.now))}
}

// goBack changes only the status, and the next pass writes the record. So a record alone never halts the rollout.
func (t turn) goBack(reason string) step { return step{phase: api.TenantGoingBack, message: reason} }

// podsTimeout is how long the replacement of all pods may take.
func (t turn) podsTimeout() time.Duration {
	return t.rollout.readyTimeout * time.Duration(max(1, *cmp.Or(t.plane.Spec.Replicas, new(int32(1)))))
}

func (t turn) rehearse(allowed limits) step {
	skip := func(message string) step { return step{phase: api.TenantSkipped, message: message} }
	version, served := t.rollout.versionFor(t.plane), t.report.ServedVersion
	isTaken := t.record.ID != ""
	switch {
	case allowed.halted || t.rollout.checkOpen(t.now) != nil:
		return step{phase: api.TenantPending}
	case t.rollout.whyNever(t.plane) != "" || whyNotNow(t.plane) != "":
		return skip(cmp.Or(t.rollout.whyNever(t.plane), whyNotNow(t.plane)))
	case asksToMove(t.plane):
		return skip(messageMoving)
	case !isTaken && HasTaken(t.plane): // another rollout came first
		return step{phase: api.TenantPending}
	case t.entry.Image != t.rollout.imageFor(version), isTaken && !t.record.rehearses(t.plane, t.entry.Image):
		return step{phase: api.TenantPending} // what is rehearsed is no longer what would be applied
	case t.rollout.Spec.OperatorImage && t.upToDate:
		return skip(messageUpToDate)
	case t.problem != nil && t.clock.unhealthy >= t.rollout.gracePeriod:
		return skip("it was not ready for an upgrade: " + condition.Message(t.problem))
	case t.problem != nil:
		return t.stay("waiting: " + condition.Message(t.problem))
	case served != 0 && served < cluster.MinorOf(t.plane.Spec.Version):
		return skip(fmt.Sprintf("it serves Kubernetes %s, behind its spec.version; raise it with hosted.kubernetesVersion", served))
	case !isTaken:
		return t.write(record{
			Namespace: t.rollout.Namespace, Name: t.rollout.Name, UID: t.rollout.UID, ID: fmt.Sprintf("%x", t.now.UnixNano()),
			From: t.plane.Spec.Version, To: version, Image: t.entry.Image, Generation: t.plane.Generation,
		}, api.TenantRehearsing)
	case !t.rehearsal.Done && t.clock.watched >= rehearsalTimeout:
		return skip(fmt.Sprintf("the rehearsal did not end within %s: %s", rehearsalTimeout, t.rehearsal.Message))
	case !t.rehearsal.Done:
		return t.stay(t.rehearsal.Message)
	case !t.rehearsal.Passed:
		return skip("the rehearsal failed: " + t.rehearsal.Message)
	case t.rollout.onlyRehearses(t.plane):
		return step{phase: api.TenantRehearsed, message: fmt.Sprintf(
			"the rehearsal passed; %s owns spec.version, so set %s there", versionOwner(t.plane), version)}
	case t.rollout.Spec.DryRun:
		return step{phase: api.TenantRehearsed, message: "the rehearsal passed"}
	case allowed.firstStep != nil:
		return step{phase: api.TenantPending}
	}
	t.record.From, t.record.To = t.plane.Spec.Version, version // the annotation is not trusted with what the spec becomes
	t.record.FromImage, t.record.Baseline = t.running.Image, newBaseline(t.facts, t.rollout.soak, t.now)
	return t.write(t.record, api.TenantReplacingImage)
}

func (t turn) awaitImage() step {
	crashes := func(pod tenant.Pod) bool { return !pod.Outdated && !pod.Ready && pod.Restarts >= crashLimit }
	switch {
	case t.problem == nil:
		t.record.Generation, t.record.StartRestarts = t.plane.Generation, restartsByPod(t.pods)
		return t.write(t.record, api.TenantSoaking)
	case t.attempt == t.record.ID && slices.ContainsFunc(t.pods, crashes):
		return t.goBack("a new pod keeps restarting: " + condition.Message(t.problem))
	case t.clock.watched >= t.podsTimeout():
		return t.goBack(fmt.Sprintf("the new pods were not ready within %s: %s", t.podsTimeout(), condition.Message(t.problem)))
	}
	return t.stay(condition.Message(t.problem))
}

func (t turn) soak(allowed limits) step {
	// The pods also count the restarts that nobody watched, so the allowance is for all the time since the soak began.
	restarts, usual := restartsSince(t.record.StartRestarts, t.pods), t.record.Baseline.restartsIn(t.now.Sub(t.record.Since))
	switch {
	case t.state.RollingOut: // the soak starts again once the pods have been replaced
		if t.plane.Generation == t.record.Generation {
			t.record.LostPods++
		}
		if t.record.LostPods >= crashLimit {
			return t.goBack(fmt.Sprintf("its pods were deleted or evicted %d times during the soak", t.record.LostPods))
		}
		return t.write(t.record, api.TenantReplacingImage)
	case restarts > usual:
		return t.goBack(fmt.Sprintf("its containers restarted during the soak (restarts: %d, and %d in such a time before)",
			restarts, usual))
	case t.problem != nil && t.clock.unhealthy >= t.rollout.gracePeriod:
		return t.goBack("it got worse: " + condition.Message(t.problem))
	case t.problem != nil:
		return t.stay("waiting for it to recover: " + condition.Message(t.problem))
	case t.clock.healthy < t.rollout.soak:
		return t.stay(fmt.Sprintf("healthy for %s of %s", time.Duration(t.entry.SoakedSeconds)*time.Second, t.rollout.soak))
	}
	if err := cmp.Or(allowed.secondStep, t.checkOnlyRolloutHolds()); err != nil {
		return t.stay("the soak has passed, but " + condition.Message(err))
	}
	return t.write(t.record, t.record.phaseAfterSoak())
}

// checkOnlyRolloutHolds returns an error if the control plane's own soak or check would delay the second step. The rollout goes
// on watching until then, as it can still go back.
func (t turn) checkOnlyRolloutHolds() error {
	upgrading := meta.FindStatusCondition(t.plane.Status.Conditions, api.Upgrading)
	if err := checkConfigured(t.plane); err != nil || !t.record.changesMinor() {
		return err
	}
	if upgrading == nil || upgrading.Reason != api.ReasonWaitingForRollout {
		return errors.New("the control plane is not ready for the second step: " + t.plane.Status.Message)
	}
	return nil
}

func (t turn) awaitVersion() step {
	switch {
	case t.problem == nil:
		return t.write(t.record, api.TenantUpgradingNodes)
	case t.clock.watched >= t.podsTimeout()+t.rollout.gracePeriod:
		return step{phase: api.TenantFailed, message: "it is not healthy after the second step: " + condition.Message(t.problem)}
	}
	return t.stay(condition.Message(t.problem))
}

func (t turn) awaitWorkers() step {
	workers := t.workers.Rollout
	switch {
	case t.unseen == nil && t.running.Image != t.entry.Image:
		return step{phase: api.TenantSkipped, message: "its pods don't have the image " + t.entry.Image}
	case t.unseen == nil && t.running.Served != 0 && t.running.Served < cluster.MinorOf(t.rollout.versionFor(t.plane)):
		return step{phase: api.TenantSkipped, message: fmt.Sprintf("it still serves Kubernetes %s", t.running.Served)}
	case t.unseen == nil && (t.rollout.Spec.SkipWorkers || t.reportErr == nil && len(t.report.Nodes) == 0):
		return step{phase: api.TenantUpgraded}
	case errors.Is(t.phaseErr, errServerTooOld):
		return step{phase: api.TenantUpgraded, message: errServerTooOld.Error()}
	case !t.record.AskedWorkers && t.workers.Request.ID == t.record.ID:
		t.record.AskedWorkers = true
		return t.write(t.record, api.TenantUpgradingNodes)
	case t.problem != nil && t.clock.unhealthy >= t.rollout.readyTimeout:
		return step{phase: api.TenantFailed, message: "the workers are not upgraded: " + condition.Message(t.problem)}
	case t.problem != nil:
		return t.stay(condition.Message(t.problem))
	case workers.Phase == nodeupgrade.Running:
		return t.stay(cmp.Or(workers.Waiting, fmt.Sprintf("workers upgraded so far: %d", workers.Upgraded)))
	case workers.Phase != nodeupgrade.Complete:
		return step{phase: api.TenantFailed, message: "the upgrade of the workers has halted: " + workers.Problem +
			"; to go on, run `nacelle upgrade nodes`"}
	case len(workers.Skipped) > 0:
		return step{phase: api.TenantUpgraded, message: "workers that were skipped: " + strings.Join(workers.Skipped.Lines(3), ". ")}
	}
	return step{phase: api.TenantUpgraded}
}

func (t turn) awaitFormer() step {
	reason, _, _ := strings.Cut(t.entry.Message, waitingBecause)
	switch {
	case t.record.Phase != api.TenantGoingBack && isPaused(t.plane):
		return t.stay(t.entry.Message)
	case t.record.Phase != api.TenantGoingBack:
		t.record.Reason = reason
		return step{phase: api.TenantGoingBack, message: reason, record: new(t.record.in(api.TenantGoingBack, t.now))}
	case whyNotNow(t.plane) != "":
		return t.stay(reason + waitingBecause + whyNotNow(t.plane))
	case t.problem == nil:
		return step{phase: api.TenantWentBack, message: reason}
	case t.clock.watched >= t.podsTimeout():
		return step{phase: api.TenantFailed, message: fmt.Sprintf("it is not ready after going back: %s; it went back because %s",
			condition.Message(t.problem), reason)}
	}
	return t.stay(reason)
}
