package rollout

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// phases returns the phase of each control plane, with a star after that of a canary.
func phases(rollout *api.NacelleRollout) string {
	var words []string
	for _, entry := range rollout.Status.Tenants {
		words = append(words, string(entry.Phase)+map[bool]string{true: "*"}[entry.Canary])
	}
	return strings.Join(words, " ")
}

func wantText(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) || part == "" && text != "" {
		t.Errorf("got %q, want %q in it", text, part)
	}
}

func TestASkippedCanaryIsReplaced(t *testing.T) {
	s := newSimulation(t, 1)
	for i, flaw := range []flaw{failsRehearsal, unhealthyBefore, sound, sound, sound} {
		s.addPlane(oldMinor, string(rune('a'+i)), flaw)
	}
	rollout := s.addRollout(1, 5, 1)
	s.runUntilPhase(2, api.TenantSoaking)
	want.Equal(t, phases(rollout), "Skipped Skipped Soaking* Pending Pending")
	s.runUntilPhase(3, api.TenantRehearsing)
	want.Equal(t, phases(rollout), "Skipped Skipped Upgraded* Rehearsing Rehearsing")
	s.finish()
	want.Equal(t, rollout.Status.Message, "3 upgraded, 2 skipped")
	want.Equal(t, meta.IsStatusConditionTrue(rollout.Status.Conditions, api.RolloutConditionDone), true)
	want.Equal(t, rollout.Status.Tenants[0].Message, "the rehearsal failed: a flag is refused")
	wantText(t, rollout.Status.Tenants[1].Message, "it reports as unhealthy")
	want.Equal(t, s.planes[0].Generation, 1)
}

func TestTheChosenCanaryComesFirst(t *testing.T) {
	s := newSimulation(t, 1)
	s.addPlane(oldMinor, "a", sound)
	rollout := s.addRollout(1, 5, 1)
	rollout.Spec.CanarySelector = &metav1.LabelSelector{MatchLabels: map[string]string{"stage": "test"}}
	s.step()
	want.Equal(t, rollout.Status.Message, "canarySelector matches none of the selected control planes")
	s.addPlane(oldMinor, "b", sound).Labels = map[string]string{"stage": "test"}
	s.step()
	want.Equal(t, phases(rollout), "Rehearsing* Pending")
	want.Equal(t, rollout.Status.Tenants[0].Name, "t01")
}

func TestAControlPlaneThatGetsWorseHaltsTheRest(t *testing.T) {
	for flaw, reason := range map[flaw]string{
		neverReady:   "the new pods were not ready within 1m0s",
		losesNode:    "it got worse: nodes that worked before no longer do: worker (no tunnel)",
		crashesLater: "its containers restarted during the soak",
	} {
		for _, version := range []string{oldMinor, oldPatch} {
			s := newSimulation(t, 1)
			s.addPlane(version, "a", sound)
			s.addPlane(version, "b", flaw)
			s.addPlane(version, "c", sound)
			rollout := s.addRollout(0, 2, 1)
			s.finish()
			want.Equal(t, phases(rollout), "WentBack WentBack Pending")
			want.Equal(t, rollout.Status.Phase, api.RolloutHalted)
			wantText(t, whyHalted(rollout.Status), "tenants/t01: "+reason)
			want.Equal(t, rollout.Status.Tenants[0].Message, messageHalted)
		}
	}
}

func TestAPhaseThatReplacesPodsWaitsForTheStatus(t *testing.T) {
	for phase, flaw := range map[api.TenantPhase]flaw{
		api.TenantReplacingImage: sound, api.TenantRaisingVersion: sound, api.TenantGoingBack: losesNode,
	} {
		for _, stale := range []metav1.Condition{
			{Type: api.APIReady, Status: metav1.ConditionFalse}, {Type: api.RollingOut, Status: metav1.ConditionTrue},
		} {
			t.Run(string(phase)+"/"+stale.Type, func(t *testing.T) {
				s := newSimulation(t, 1)
				plane := s.addPlane(oldMinor, "a", flaw)
				rollout := s.addRollout(1, 1, 1)
				s.runUntilPhase(0, phase)
				plane.Status.Message = "connection refused"
				meta.SetStatusCondition(&plane.Status.Conditions, stale)
				s.wait(10 * tick) // the simulated pods are ready within half of that
				want.Equal(t, rollout.Status.Tenants[0].Phase, phase)

				meta.RemoveStatusCondition(&plane.Status.Conditions, stale.Type)
				s.step()
				if next := rollout.Status.Tenants[0]; next.Phase == phase || next.Phase == api.TenantFailed {
					t.Errorf("after the status has caught up, the phase is %s: %s", next.Phase, next.Message)
				}
			})
		}
	}
}

func TestTheSecondStepWaitsForThePauseAndTheWindow(t *testing.T) {
	s := newSimulation(t, 1)
	plane := s.addPlane(oldMinor, "a", sound)
	rollout := s.addRollout(1, 1, 1)
	s.runUntilPhase(0, api.TenantSoaking)
	rollout.Spec.Paused = true
	s.wait(time.Hour)
	want.Equal(t, rollout.Status.Phase, api.RolloutPaused)
	want.Equal(t, rollout.Status.Tenants[0].Message, "the soak has passed, but the rollout is paused")
	rollout.Spec.Paused, rollout.Spec.MaintenanceWindow = false, &api.MaintenanceWindow{Start: "15:00", End: "16:00"}
	s.wait(time.Hour)
	want.Equal(t, rollout.Status.Message, "the maintenance window opens on Monday, 2030-01-07 at 15:00 UTC; 1 in progress")
	want.Equal(t, plane.running.Served, 36)
	s.finish()
	want.Equal(t, phases(rollout), "Upgraded*")
	want.Equal(t, s.time.Hour(), 15)
}

func TestTimeThatWasNotWatchedIsNotSoakTime(t *testing.T) {
	for name, interrupt := range map[string]func(*simulation){
		"the operator was down":      func(s *simulation) { clear(s.clocks); s.time = s.time.Add(time.Hour) },
		"the operator was suspended": func(s *simulation) { s.time = s.time.Add(time.Hour) },
		"the tenant was paused": func(s *simulation) {
			s.planes[0].Annotations["cluster.x-k8s.io/paused"] = ""
			s.wait(time.Hour)
			delete(s.planes[0].Annotations, "cluster.x-k8s.io/paused")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(t, 1)
			s.addPlane(oldMinor, "a", sound)
			rollout := s.addRollout(1, 1, 1)
			s.runUntilPhase(0, api.TenantSoaking)
			s.runUntil("half of the soak", func() bool { return rollout.Status.Tenants[0].SoakedSeconds == 50 })
			interrupt(s)
			resumed := s.time
			s.runUntilPhase(0, api.TenantRaisingVersion)
			want.Equal(t, s.time.Sub(resumed), 50*time.Second+tick)
		})
	}
}

func TestDeletingARolloutUndoesAFirstStep(t *testing.T) {
	s := newSimulation(t, 1)
	plane := s.addPlane(oldMinor, "a", sound)
	rollout := s.addRollout(1, 1, 1)
	s.runUntilPhase(0, api.TenantSoaking)
	rollout.DeletionTimestamp = &metav1.Time{}
	s.finish()
	want.Equal(t, [2]string{plane.Spec.Version, plane.running.Image}, [2]string{oldMinor, oldImage})
}

func TestTheOwnersChangeWins(t *testing.T) {
	for field, test := range map[string]struct {
		change func(*api.ControlPlaneSpec)
		held   bool
	}{
		"spec.version":             {change: func(spec *api.ControlPlaneSpec) { spec.Version = oldMinor }},
		"spec.version during":      {change: func(spec *api.ControlPlaneSpec) { spec.Version = "v1.37.4" }, held: true},
		"hosted.image":             {change: func(spec *api.ControlPlaneSpec) { spec.Hosted.Image = "own" }, held: true},
		"hosted.kubernetesVersion": {change: func(spec *api.ControlPlaneSpec) { spec.Hosted.KubernetesVersion = "1.37" }},
	} {
		s := newSimulation(t, 1)
		plane := s.addPlane(oldMinor, "a", sound)
		rollout := s.addRollout(1, 1, 1)
		s.runUntilPhase(0, api.TenantSoaking)
		test.change(&plane.Spec)
		if !test.held {
			plane.passedBy = "the owner"
		}
		changed := plane.Spec.DeepCopy()
		s.wait(time.Hour)
		want.Equal(t, plane.Spec, *changed)
		want.Equal(t, phases(rollout), "Skipped")
		wantText(t, rollout.Status.Tenants[0].Message, "someone else changed "+field)
		want.Equal(t, HasTaken(plane), test.held)
		want.Error(t, CheckSecondStep(plane.NacelleControlPlane), map[bool]string{true: "remove the annotation"}[test.held])
	}
}

func TestADryRunAndAnotherOwnerOnlyRehearse(t *testing.T) {
	s := newSimulation(t, 1)
	owned := s.addPlane(oldMinor, "a", sound)
	owned.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "tenants"}
	plain := s.addPlane(oldMinor, "b", sound)
	rollout := s.addRollout(1, 2, 1)
	rollout.Spec.DryRun, rollout.Spec.MaintenanceWindow = true, &api.MaintenanceWindow{Start: "15:00", End: "16:00"}
	s.finish()
	want.Equal(t, phases(rollout), "Rehearsed Rehearsed")
	want.Equal(t, plain.Generation, 1)

	rollout.Spec.DryRun, rollout.Spec.MaintenanceWindow = false, nil
	s.step()
	s.finish()
	want.Equal(t, phases(rollout), "Rehearsed Upgraded*")
	want.Equal(t, rollout.Status.Tenants[0].Message, "the rehearsal passed; Argo CD owns spec.version, so set v1.37.3 there")
	want.Equal(t, owned.Generation, 1)
}

func TestTheLargestStatusFitsInAnObject(t *testing.T) {
	s := newSimulation(t, 1)
	for range maxTenants + 1 {
		s.addPlane(oldMinor, "a", sound)
	}
	rollout := s.addRollout(1, 1, 1)
	s.step()
	want.Equal(t, rollout.Status.Message, "the selector matches 1001 control planes, and the limit is 1000")

	long := func(length int) string { return strings.Repeat("x", length) }
	entry := enter(api.RolloutTenant{Namespace: long(63), Name: long(48), Canary: true, Image: long(255)},
		api.TenantRaisingVersion, strings.Repeat("<\x01ü", 1000), s.time)
	tenants := slices.Repeat([]api.RolloutTenant{entry}, maxTenants)
	for i := range 50 {
		tenants[i].HostingNodes = slices.Repeat([]string{long(400)}, 7)
	}
	text, err := json.Marshal(buildStatus(rollout, tenants, entry.Message, errors.New(long(5000))))
	want.NoError(t, err)
	if etcdLimit := 1536 << 10; len(text) > etcdLimit-300<<10 { // the rest is for the spec and the annotations
		t.Errorf("the status has %d bytes", len(text))
	}
}
