package rollout

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	oldMinor, oldPatch, newVersion = "v1.36.8", "v1.37.1", "v1.37.3"
	oldImage, newImage             = "old", "new"
	tick                           = 5 * time.Second
)

func imageOf(version string) string { return map[string]string{newVersion: newImage}[version] }

// flaw is how a simulated control plane reacts to the new image.
type flaw int

const (
	sound flaw = iota
	failsRehearsal
	unhealthyBefore
	neverReady
	losesNode
	crashesLater
	crashesWhenRaised
)

// simulatedPlane is a control plane, with a model of its own reconciliation and of its pods.
type simulatedPlane struct {
	*api.NacelleControlPlane
	flaw    flaw
	node    string
	from    string
	running tenant.Former
	attempt string
	// readyAt is when the present pods are ready.
	readyAt time.Time
	// watched is for how long a running operator has seen those pods, and lastLook when it last did.
	watched  time.Duration
	lastLook time.Time
	// passedBy is who has allowed the second step.
	passedBy types.UID
}

// simulation is a fleet, and an operator that can be killed before any of its writes.
type simulation struct {
	t        *testing.T
	random   *rand.Rand
	time     time.Time
	planes   []*simulatedPlane
	rollouts []*api.NacelleRollout
	clocks   map[types.UID]map[types.NamespacedName]clock
	// writesLeft is how many writes succeed before the operator is killed.
	writesLeft int
	// current is the rollout whose pass is running.
	current *api.NacelleRollout
	looking sync.Mutex
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	return &simulation{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), time: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC), // a Monday
		clocks: map[types.UID]map[types.NamespacedName]clock{}, writesLeft: 1 << 30,
	}
}

func (s *simulation) addPlane(version, node string, flaw flaw) *simulatedPlane {
	plane := &simulatedPlane{
		NacelleControlPlane: &api.NacelleControlPlane{
			ObjectMeta: metav1.ObjectMeta{Namespace: "tenants", Name: fmt.Sprintf("t%02d", len(s.planes)), Generation: 1},
			Spec:       api.ControlPlaneSpec{Type: api.Hosted, Version: version},
		},
		flaw: flaw, node: node, from: version, running: tenant.Former{Version: version, Image: oldImage, Served: cluster.MinorOf(version)},
	}
	s.planes = append(s.planes, plane)
	return plane
}

func (s *simulation) addRollout(canaries, maxConcurrent, maxPerNode int32) *api.NacelleRollout {
	name := fmt.Sprint("r", len(s.rollouts))
	rollout := &api.NacelleRollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: "tenants", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(s.time)},
		Spec: api.RolloutSpec{
			Version: newVersion, Canaries: &canaries, MaxConcurrent: maxConcurrent, MaxPerNode: maxPerNode,
			Soak: "100s", GracePeriod: "30s", ReadyTimeout: "60s",
		},
	}
	s.rollouts = append(s.rollouts, rollout)
	return rollout
}

func (s *simulation) plane(name string) *simulatedPlane {
	return s.planes[slices.IndexFunc(s.planes, func(plane *simulatedPlane) bool { return plane.Name == name })]
}

func (s *simulation) now() time.Time { return s.time }

func (s *simulation) hostingNodes(plane *api.NacelleControlPlane) ([]string, bool) {
	return []string{s.plane(plane.Name).node}, true
}

func (s *simulation) look(entry api.RolloutTenant) facts {
	s.looking.Lock()
	defer s.looking.Unlock()
	p := s.plane(entry.Name)
	isNew, age := p.running.Image == newImage, s.time.Sub(p.readyAt)
	f := facts{
		plane: p.DeepCopy(), running: p.running, attempt: p.attempt, hostingNodes: []string{p.node},
		pods: []tenant.Pod{{UID: types.UID(p.readyAt.String())}},
		report: status.Report{
			Healthy: p.flaw != unhealthyBefore, ServedVersion: p.running.Served,
			// After a restart, the tunnel takes a moment.
			Nodes: []status.Node{{Name: "worker", Ready: true, Tunnel: age > tick && (!isNew || p.flaw != losesNode || age < 8*tick)}},
		},
	}
	isCrashing := p.flaw == crashesWhenRaised && p.running.Served > cluster.MinorOf(p.from)
	if isCrashing {
		f.pods[0].Restarts = 1
	}
	if age < 0 || isNew && p.flaw == neverReady || isCrashing {
		f.state.RollingOut, f.reportErr, f.report = true, errors.New("connection refused"), status.Report{}
	} else if !p.lastLook.IsZero() && isNew {
		p.watched += s.time.Sub(p.lastLook)
	}
	p.lastLook = s.time
	if isNew && p.flaw == crashesLater && p.watched > 12*tick {
		f.pods[0].Restarts = 1
	}
	switch taken, _ := recordOf(p); {
	case taken.UID != s.current.UID:
	case taken.Phase == api.TenantRehearsing:
		f.rehearsal = tenant.Rehearsal{
			Done: s.time.Sub(taken.Since) > 2*tick, Passed: p.flaw != failsRehearsal, Message: "a flag is refused",
		}
	case taken.Phase == api.TenantUpgradingNodes && f.reportErr == nil:
		f.workers.Request.ID, f.workers.Rollout = taken.ID, nodeupgrade.Rollout{RequestID: taken.ID, Phase: nodeupgrade.Complete}
	}
	return f
}

func (s *simulation) isKilled() bool {
	s.writesLeft--
	return s.writesLeft < 0
}

// write also checks every promise that a change of a control plane could break.
func (s *simulation) write(read *api.NacelleControlPlane, next record) error {
	if s.isKilled() {
		return errors.New("the operator was killed")
	}
	p, rollout := s.plane(read.Name), s.current
	last, _ := recordOf(p)
	if last.ID != "" && next.ID != "" && last.UID != next.UID {
		s.t.Errorf("%s took %s from %s", next.Name, p.Name, last.Name)
	}
	isFirst := last.Phase == api.TenantRehearsing && next.Phase == api.TenantReplacingImage
	isSecond := last.inFirstStep() && (next.Phase == api.TenantRaisingVersion || next.Phase == api.TenantUpgradingNodes)
	if (isFirst || isSecond) && (rollout.Spec.Paused || rollout.Spec.DryRun || whyHalted(rollout.Status) != "" || s.isGoingBack(rollout)) {
		s.t.Errorf("%s entered %s while the rollout was paused or halted: %s", p.Name, next.Phase, rollout.Status.Message)
	}
	if isFirst && (p.flaw == failsRehearsal || p.flaw == unhealthyBefore) {
		s.t.Errorf("%s got the new image with flaw %d", p.Name, p.flaw)
	}
	if isSecond && (p.flaw != sound && p.flaw != crashesWhenRaised || p.watched < 100*time.Second) {
		s.t.Errorf("%s took the second step with flaw %d, after it was watched for %s", p.Name, p.flaw, p.watched)
	}
	if isSecond {
		p.passedBy = rollout.UID
	}
	version := p.Spec.Version
	if next.put(p.NacelleControlPlane); p.Spec.Version != version {
		p.Generation++
	}
	if isFirst {
		s.checkLimits(rollout, p.node)
	}
	return nil
}

func (s *simulation) isGoingBack(rollout *api.NacelleRollout) bool {
	return slices.ContainsFunc(s.planes, func(p *simulatedPlane) bool {
		taken, _ := recordOf(p)
		return taken.UID == rollout.UID && taken.Phase == api.TenantGoingBack
	})
}

func (s *simulation) checkLimits(rollout *api.NacelleRollout, node string) {
	var inAll, onNode, passed int32
	for _, p := range s.planes {
		if taken, _ := recordOf(p); taken.UID == rollout.UID && (taken.inFirstStep() || taken.Phase == api.TenantRaisingVersion) {
			inAll++
			if p.node == node {
				onNode++
			}
		} else if p.passedBy == rollout.UID {
			passed++
		}
	}
	spec := rollout.Spec
	if inAll > spec.MaxConcurrent || onNode > spec.MaxPerNode || passed < *spec.Canaries && passed+inAll > *spec.Canaries {
		s.t.Errorf("%d are in progress, %d of them on one node, and %d have passed, with %d canaries and the limits %d and %d",
			inAll, onNode, passed, *spec.Canaries, spec.MaxConcurrent, spec.MaxPerNode)
	}
}

// reconcilePlane does what the control plane's own reconciliation would.
func (s *simulation) reconcilePlane(p *simulatedPlane) {
	replace := func(running tenant.Former) {
		p.running, p.readyAt, p.watched = running, s.time.Add(time.Duration(1+s.random.IntN(4))*tick), 0
	}
	switch attempt := AttemptOf(p.NacelleControlPlane); {
	case attempt.Undo && p.attempt == attempt.ID:
		replace(tenant.Former{Version: p.from, Image: oldImage, Served: p.running.Served})
		p.attempt = ""
	case attempt.ID != "" && !attempt.Undo && p.attempt != attempt.ID:
		replace(tenant.Former{Version: p.Spec.Version, Image: newImage, Served: p.running.Served})
		p.attempt = attempt.ID
	case attempt.ID == "":
		p.attempt = ""
	}
	upgrading := metav1.Condition{Type: api.Upgrading, Status: metav1.ConditionFalse, Reason: api.ReasonNotUpgrading}
	if wanted := cluster.MinorOf(p.Spec.Version); p.running.Served < wanted {
		upgrading.Status, upgrading.Reason = metav1.ConditionTrue, api.ReasonWaitingForRollout
		if CheckSecondStep(p.NacelleControlPlane) == nil {
			if p.passedBy == "" {
				s.t.Errorf("%s raised its version although no rollout allowed it", p.Name)
			}
			replace(tenant.Former{Version: p.Spec.Version, Image: newImage, Served: wanted})
		}
	}
	meta.SetStatusCondition(&p.Status.Conditions, upgrading)
	meta.SetStatusCondition(&p.Status.Conditions,
		metav1.Condition{Type: api.Configured, Status: metav1.ConditionTrue, Reason: api.Configured, ObservedGeneration: p.Generation})
}

// reconcileRollout does what Controller.Reconcile would.
func (s *simulation) reconcileRollout(rollout *api.NacelleRollout) {
	s.current = rollout
	name, saved := types.NamespacedName{Namespace: rollout.Namespace, Name: rollout.Name}, &api.NacelleRollout{}
	if rollout.DeletionTimestamp == nil {
		planes := map[types.NamespacedName]*api.NacelleControlPlane{}
		for _, p := range s.planes {
			cached := p.DeepCopy()
			cached.ManagedFields = nil // as in the informer
			planes[types.NamespacedName{Namespace: p.Namespace, Name: p.Name}] = cached
		}
		if s.clocks[rollout.UID] == nil {
			s.clocks[rollout.UID] = map[types.NamespacedName]clock{}
		}
		next := (&pass{settings: newSettings(rollout, nil, imageOf), fleet: s, planes: planes, clocks: s.clocks[rollout.UID]}).run()
		if s.isKilled() {
			return
		}
		rollout.Status, saved = next, rollout
	}
	for _, p := range s.planes {
		taken := leftBy(name, saved, p.NacelleControlPlane)
		switch chosen := chooseRelease(p.NacelleControlPlane, taken, s.time); {
		case taken.ID == "":
		case chosen == releaseAfterGoingBack:
			_ = s.write(p.NacelleControlPlane, taken.in(api.TenantGoingBack, s.time))
		case chosen == releaseNow, chosen == releaseWhenBack && p.attempt != taken.ID:
			_ = s.write(p.NacelleControlPlane, record{})
		}
	}
}

// step lets one tick pass. If the operator is killed in it, it stays down for a while.
func (s *simulation) step() {
	s.time = s.time.Add(tick)
	for _, p := range s.planes {
		if s.random.IntN(4) > 0 { // the reconciliations don't run in step
			s.reconcilePlane(p)
		}
	}
	for _, rollout := range s.rollouts {
		s.reconcileRollout(rollout)
	}
	if s.writesLeft < 0 {
		s.writesLeft, s.time = 1<<30, s.time.Add(time.Duration(s.random.IntN(200))*time.Second)
		clear(s.clocks)
		for _, p := range s.planes {
			p.lastLook = time.Time{}
		}
	}
}

func (s *simulation) runUntil(what string, isReached func() bool) {
	s.t.Helper()
	for steps := 0; !isReached(); steps++ {
		if s.step(); steps > 3000 {
			s.t.Fatalf("waited in vain for %s: %+v", what, s.rollouts[0].Status)
		}
	}
}

func (s *simulation) runUntilPhase(index int, phase api.TenantPhase) {
	s.t.Helper()
	s.runUntil(string(phase), func() bool {
		tenants := s.rollouts[0].Status.Tenants
		return len(tenants) > index && tenants[index].Phase == phase
	})
}

// finish runs until every rollout has ended, and no control plane has a record.
func (s *simulation) finish() {
	s.t.Helper()
	s.runUntil("the end", func() bool {
		return !slices.ContainsFunc(s.planes, func(p *simulatedPlane) bool { return HasTaken(p) }) &&
			!slices.ContainsFunc(s.rollouts, func(r *api.NacelleRollout) bool { return r.DeletionTimestamp == nil && !hasEnded(r.Status) })
	})
}

func (s *simulation) wait(duration time.Duration) {
	for end := s.time.Add(duration); s.time.Before(end); {
		s.step()
	}
}

func TestRandomRolloutsKeepTheirPromises(t *testing.T) {
	endings := map[api.TenantPhase]int{}
	for seed := range uint64(300) {
		s := newSimulation(t, seed)
		random, isFlawed := s.random, seed%2 == 0
		for range 2 + random.IntN(7) {
			chosen := []flaw{sound, sound, sound, failsRehearsal, unhealthyBefore}[random.IntN(5)]
			if isFlawed && random.IntN(5) == 0 {
				chosen = []flaw{neverReady, losesNode, crashesLater}[random.IntN(3)]
			}
			s.addPlane([]string{oldMinor, oldPatch}[random.IntN(2)], fmt.Sprint("node", random.IntN(3)), chosen)
		}
		for range 1 + random.IntN(2) {
			s.addRollout(random.Int32N(3), 1+random.Int32N(4), 1+random.Int32N(2))
		}
		for range 150 {
			switch rollout, chance := s.rollouts[random.IntN(len(s.rollouts))], random.IntN(200); {
			case chance < 16:
				s.writesLeft = random.IntN(3)
			case chance < 20:
				rollout.Spec.Paused = !rollout.Spec.Paused
			case chance == 20 && isFlawed:
				rollout.DeletionTimestamp = &metav1.Time{}
			}
			s.step()
		}
		for _, rollout := range s.rollouts {
			rollout.Spec.Paused = false
		}
		s.finish()

		for _, p := range s.planes {
			expected := tenant.Former{Version: p.from, Image: oldImage, Served: cluster.MinorOf(p.from)}
			if p.passedBy != "" || !isFlawed && p.flaw == sound {
				expected = tenant.Former{Version: newVersion, Image: newImage, Served: 37}
			}
			s.reconcilePlane(p)
			want.Equal(t, p.running, expected)
			want.Equal(t, p.Spec.Version, expected.Version)
		}
		ended := s.rollouts[0].Status.DeepCopy()
		s.wait(time.Minute)
		want.Equal(t, s.rollouts[0].Status, *ended)
		for _, entry := range ended.Tenants {
			endings[entry.Phase]++
		}
		if t.Failed() {
			t.Fatalf("with the seed %d: %+v", seed, ended)
		}
	}
	for _, phase := range []api.TenantPhase{api.TenantUpgraded, api.TenantSkipped, api.TenantWentBack} {
		if endings[phase] < 50 {
			t.Errorf("only %d control planes ended as %s; the endings were %v", endings[phase], phase, slices.Sorted(maps.Keys(endings)))
		}
	}
}
