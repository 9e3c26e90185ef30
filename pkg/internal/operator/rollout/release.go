package rollout

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

const (
	// undoSettleTime is the least time for which the order to go back stays on a control plane. A reconciliation that had read the
	// control plane just before may still be about to apply the first step.
	undoSettleTime = 10 * time.Second
	// releaseTimeout is short, because the next pass waits for it.
	releaseTimeout = 10 * time.Second

	messageAbandoned = "its rollout was deleted or has skipped it, and had not allowed the second step"
)

// release is what happens to a control plane that has a record although it is not its turn.
type release int

const (
	// releaseLater leaves it as it is for now.
	releaseLater release = iota
	// releaseByOwner leaves it until its owner removes the record. Its Upgrading condition says so.
	releaseByOwner
	// releaseAfterGoingBack undoes a first step that nobody watches any more.
	releaseAfterGoingBack
	// releaseWhenBack removes the record once the former pods have been applied.
	releaseWhenBack
	releaseNow
)

func chooseRelease(plane *api.NacelleControlPlane, taken record, now time.Time) release {
	switch {
	case isPaused(plane):
		return releaseLater
	case taken.isLeftToOwner(plane.Spec):
		return releaseByOwner
	case taken.inFirstStep() && taken.overruledBy(plane.Spec) == "":
		return releaseAfterGoingBack
	case taken.undoes(plane.Spec) && now.Sub(taken.Since).Abs() < undoSettleTime:
		return releaseLater
	case taken.undoes(plane.Spec):
		return releaseWhenBack
	}
	return releaseNow
}

// leftBy returns the record of a control plane that names the rollout although it is not its turn, and otherwise the zero value.
// rollout must have the status that is saved. It is empty if there is no rollout of that name.
func leftBy(name types.NamespacedName, rollout *api.NacelleRollout, plane *api.NacelleControlPlane) record {
	taken, _ := recordOf(plane)
	hasTurn := func(entry api.RolloutTenant) bool {
		return isActive(entry.Phase) && keyOf(entry) == client.ObjectKeyFromObject(plane)
	}
	if taken.rollout() != name || plane.DeletionTimestamp != nil || plane.Spec.Type != api.Hosted ||
		taken.UID == rollout.UID && isActive(taken.Phase) && slices.ContainsFunc(rollout.Status.Tenants, hasTurn) {
		return record{}
	}
	return taken
}

// releaseAll takes the next step in releasing each control plane that the rollout has left. It reports whether some remain.
func (c *Controller) releaseAll(
	ctx context.Context, name types.NamespacedName, rollout *api.NacelleRollout, planes map[types.NamespacedName]*api.NacelleControlPlane,
) bool {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	var releases sync.WaitGroup
	var remain atomic.Bool
	for key, cached := range planes {
		if leftBy(name, rollout, cached).ID == "" {
			continue
		}
		releases.Go(func() {
			plane, isDone := &api.NacelleControlPlane{}, true
			err := c.Live.Get(ctx, key, plane)
			if taken := leftBy(name, rollout, plane); err == nil && taken.ID != "" {
				isDone, err = c.release(ctx, plane, taken)
			}
			if client.IgnoreNotFound(err) != nil {
				c.Events.Eventf(cached, nil, corev1.EventTypeWarning, "RolloutNotCleanedUp", eventAction,
					"NacelleRollout %s: %s", name, shorten(condition.Message(err)))
			}
			if err != nil || !isDone {
				remain.Store(true)
			}
		})
	}
	releases.Wait()
	return remain.Load()
}

// release takes one step. isDone means that the operator has nothing more to do until the control plane changes.
func (c *Controller) release(ctx context.Context, plane *api.NacelleControlPlane, taken record) (isDone bool, err error) {
	chosen := chooseRelease(plane, taken, time.Now())
	switch chosen {
	case releaseLater, releaseByOwner:
		return chosen == releaseByOwner, nil
	case releaseAfterGoingBack:
		taken.Reason = messageAbandoned
		if err = c.writeRecord(ctx, plane, taken.in(api.TenantGoingBack, time.Now())); err == nil {
			c.Events.Eventf(plane, nil, corev1.EventTypeWarning, "Rollout"+string(api.TenantGoingBack), eventAction,
				"NacelleRollout %s: going back, because %s", taken.rollout(), messageAbandoned)
		}
		return false, err
	}
	site, err := c.Open(ctx, plane)
	if err != nil {
		return false, err
	}
	defer site.Close()
	if chosen == releaseWhenBack && site.Exists() {
		if site.Attempt() == taken.ID {
			return false, nil
		}
		pods, err := site.Pods(ctx)
		if err == nil {
			err = site.DeleteBrokenPods(ctx, pods)
		}
		if err != nil {
			return false, err
		}
	}
	if err := site.EndRehearsal(ctx); err != nil {
		return false, err
	}
	return true, c.writeRecord(ctx, plane, record{})
}
