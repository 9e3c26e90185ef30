package rollout

import (
	"context"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These tests change a control plane or the rollout while it runs.

func TestAMistypedVersionDoesNotReleaseTheSecondStep(t *testing.T) {
	for _, typo := range []string{"v1.38.0", "v1.35.0"} {
		s := newSimulation(t, 1)
		plane := s.addPlane(oldMinor, "a", sound)
		rollout := s.addRollout(1, 1, 1)
		s.runUntilPhase(0, api.TenantSoaking)
		plane.Spec.Version = typo
		for range 3 { // the control plane's own reconciliation refuses this spec
			s.reconcileRollout(rollout)
		}
		want.Equal(t, phases(rollout), "Skipped")
		plane.Spec.Version = newVersion
		want.Error(t, CheckSecondStep(plane.NacelleControlPlane), "the second step waits")
		s.finish()
		want.Equal(t, [2]string{plane.Spec.Version, plane.running.Image}, [2]string{oldMinor, oldImage})
	}
}

// twoObjects is a cluster with a control plane, and a rollout unless that is nil.
type twoObjects struct {
	client.Client
	rollout *api.NacelleRollout
	plane   *api.NacelleControlPlane
	patches int
}

func (c *twoObjects) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *api.NacelleControlPlane:
		c.plane.DeepCopyInto(into)
	case *api.NacelleRollout:
		if c.rollout == nil {
			return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
		}
		c.rollout.DeepCopyInto(into)
	}
	return nil
}

func (c *twoObjects) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	c.patches++
	return nil
}

func TestNoStepIsWrittenForARolloutThatChangedDuringThePass(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*twoObjects)
		refusal string
	}{
		"unchanged":     {func(*twoObjects) {}, ""},
		"paused":        {func(c *twoObjects) { c.rollout.Generation++ }, "has just changed"},
		"created again": {func(c *twoObjects) { c.rollout.UID = "other" }, "has just changed"},
		"being deleted": {func(c *twoObjects) { c.rollout.DeletionTimestamp = &metav1.Time{} }, "has just changed"},
		"deleted":       {func(c *twoObjects) { c.rollout = nil }, "not found"},
	} {
		t.Run(name, func(t *testing.T) {
			read := newSimulation(t, 0).addRollout(1, 1, 1)
			objects := &twoObjects{rollout: read.DeepCopy(), plane: planeWith(t, "{}")}
			live := &liveFleet{Controller: &Controller{Live: objects}, ctx: t.Context(), rollout: newSettings(read, nil, imageOf)}
			test.change(objects)
			want.Error(t, live.write(objects.plane, record{Phase: api.TenantRaisingVersion}), test.refusal)
			want.Equal(t, objects.patches == 1, test.refusal == "")
			want.NoError(t, live.write(objects.plane, record{Phase: api.TenantGoingBack}))
		})
	}
}

func TestACrashAfterTheSecondStepHoldsTheOthers(t *testing.T) {
	s := newSimulation(t, 1)
	s.addPlane(oldMinor, "a", crashesWhenRaised)
	other := s.addPlane(oldMinor, "b", sound)
	rollout := s.addRollout(0, 1, 1)
	rollout.Spec.ReadyTimeout = "10m"
	s.runUntilPhase(0, api.TenantSoaking)
	rollout.Spec.MaxConcurrent = 2
	s.wait(5 * time.Minute)
	want.Equal(t, rollout.Status.Tenants[1].Message, "the soak has passed, but a new pod of tenants/t00 has restarted")
	s.finish()
	want.Equal(t, phases(rollout), "Failed WentBack")
	want.Equal(t, other.running.Served, 36)
}

func TestAnEditedPhaseSkipsOnlyThatControlPlane(t *testing.T) {
	for _, edit := range [][2]api.TenantPhase{
		{api.TenantRehearsing, api.TenantUpgradingNodes}, {api.TenantRehearsing, api.TenantGoingBack},
		{api.TenantRehearsing, api.TenantUpgraded}, {api.TenantSoaking, api.TenantUpgradingNodes},
		{api.TenantSoaking, api.TenantGoingBack},
	} {
		s := newSimulation(t, 1)
		plane := s.addPlane(oldMinor, "a", sound)
		s.addPlane(oldMinor, "b", sound)
		rollout := s.addRollout(1, 2, 1)
		s.runUntilPhase(0, edit[0])
		s.step()
		taken, err := recordOf(plane)
		want.NoError(t, err)
		taken.Reason, plane.passedBy = "the owner's text", "the owner"
		taken.in(edit[1], s.time).put(plane.NacelleControlPlane)
		s.finish()
		want.Equal(t, phases(rollout), "Skipped Upgraded*")
		wantText(t, rollout.Status.Tenants[0].Message, "changed its annotation")
	}
}

func TestTheRecordWaitsForAStatusThatIsNotSaved(t *testing.T) {
	for _, phase := range []api.TenantPhase{api.TenantRehearsing, api.TenantReplacingImage, api.TenantSoaking} {
		s := newSimulation(t, 1)
		s.addPlane(oldMinor, "a", sound)
		rollout := s.addRollout(1, 1, 1)
		s.runUntilPhase(0, phase)
		saved := rollout.Status.DeepCopy()
		for range 100 {
			s.step()
			rollout.Status = *saved.DeepCopy()
		}
		s.finish()
		want.Equal(t, phases(rollout), "Upgraded*")
	}
}

func TestAMoveThatHasNotBegunDoesNotStopTheWatch(t *testing.T) {
	s := newSimulation(t, 1)
	plane := s.addPlane(oldMinor, "a", losesNode)
	rollout := s.addRollout(1, 1, 1)
	s.runUntilPhase(0, api.TenantSoaking)
	placement.Record{}.Put(plane.NacelleControlPlane)
	plane.Spec.Hosting = &api.Hosting{Namespace: "elsewhere"}
	s.runUntilPhase(0, api.TenantGoingBack)
	wantText(t, whyHalted(rollout.Status), "it got worse")

	s = newSimulation(t, 1)
	plane = s.addPlane(oldMinor, "a", sound)
	placement.Record{}.Put(plane.NacelleControlPlane)
	plane.Spec.Hosting = &api.Hosting{Namespace: "elsewhere"}
	rollout = s.addRollout(1, 1, 1)
	s.finish()
	want.Equal(t, rollout.Status.Tenants[0].Message, messageMoving)
}

func TestThoseThatAreOnlyRehearsedDoNotWaitForCanaries(t *testing.T) {
	const owner = "argocd.argoproj.io/instance"
	s := newSimulation(t, 1)
	for _, node := range []string{"a", "b", "c", "d"} {
		s.addPlane(oldMinor, node, sound)
	}
	s.planes[0].Labels, s.planes[1].Labels = map[string]string{owner: "a"}, map[string]string{owner: "b"}
	rollout := s.addRollout(1, 4, 1)
	s.step()
	want.Equal(t, phases(rollout), "Rehearsing Rehearsing Rehearsing* Pending")
	s.planes[1].Labels = nil
	s.runUntilPhase(2, api.TenantSoaking)
	want.Equal(t, phases(rollout), "Rehearsed Pending Soaking* Pending")
	s.finish()
	want.Equal(t, phases(rollout), "Rehearsed Upgraded Upgraded* Upgraded")
}

func TestAnOwnerThatOnlyManagedFieldsShowFreesTheCanarysPlace(t *testing.T) {
	s := newSimulation(t, 1)
	owned := planeWith(t, "metadata: {managedFields: [{manager: helm, fieldsV1: {'f:spec': {'f:version': {}}}}]}")
	for _, node := range []string{"a", "b", "c"} {
		s.addPlane(oldMinor, node, sound).ManagedFields = owned.ManagedFields
	}
	rollout := s.addRollout(1, 3, 1)
	s.wait(4 * tick)
	want.Equal(t, phases(rollout), "Rehearsing Rehearsing Rehearsing")
	s.finish()
	want.Equal(t, rollout.Status.Message, "3 rehearsed")
}

func TestARolloutThatSelectsNothingHalts(t *testing.T) {
	s := newSimulation(t, 1)
	rollout := s.addRollout(1, 1, 1)
	s.wait(selectionTime - tick)
	want.Equal(t, rollout.Status.Phase, api.RolloutWaiting)
	s.step()
	want.Equal(t, hasEnded(rollout.Status), true)
	s.addPlane(oldMinor, "a", sound)
	s.wait(time.Minute)
	want.Equal(t, rollout.Status.Phase, api.RolloutHalted)
	want.Equal(t, phases(rollout), "")
	wantText(t, rollout.Status.Message, "the selector matches no Hosted control plane; nothing was changed")
	done := meta.FindStatusCondition(rollout.Status.Conditions, api.RolloutConditionDone)
	want.Equal(t, [2]string{string(done.Status), done.Reason}, [2]string{"False", reasonNoneSelected})
}
