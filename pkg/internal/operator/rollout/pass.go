package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

const (
	// maxTenants keeps the status within etcd's limit on the size of an object.
	maxTenants = 1000
	// selectionTime is how long a new rollout that can select nothing waits for control planes that are applied with it.
	selectionTime = time.Minute
)

// fleet is how a pass reaches the control planes.
type fleet interface {
	// look returns the facts about a control plane whose turn it is. It is called concurrently.
	look(api.RolloutTenant) facts
	// write stores the record, unless the spec or the record has changed since the control plane was read.
	write(*api.NacelleControlPlane, record) error
	// hostingNodes returns where a control plane's pods were lately. known is false if there is no time to find out.
	hostingNodes(*api.NacelleControlPlane) (nodes []string, known bool)
	now() time.Time
}

// pass takes each control plane of a rollout one step further, and builds the next status.
type pass struct {
	settings
	fleet fleet
	// planes has every control plane, as the informer knows it. They must not be changed.
	planes map[types.NamespacedName]*api.NacelleControlPlane
	clocks map[types.NamespacedName]clock

	tenants []api.RolloutTenant
	// halted says why the rollout has halted, or is "".
	halted string
}

func keyOf(entry api.RolloutTenant) types.NamespacedName {
	return types.NamespacedName{Namespace: entry.Namespace, Name: entry.Name}
}

// run returns the next status. A control plane is taken only in a later pass than the one that gives it its turn, so the saved
// status accounts for everything that is in progress, whenever the operator is killed.
func (p *pass) run() api.RolloutStatus {
	if p.Status.DryRun == p.Spec.DryRun {
		p.tenants, p.halted = slices.Clone(p.Status.Tenants), whyHalted(p.Status)
	}
	waiting := p.refused
	if len(p.tenants) == 0 && waiting == nil && p.halted == "" {
		waiting = p.selectTenants()
		if waiting != nil && p.fleet.now().Sub(p.CreationTimestamp.Time) >= selectionTime {
			p.halted = condition.Message(waiting) + "; nothing was changed, so delete the rollout and apply a corrected one"
		}
	}
	p.advance()
	waiting = cmp.Or(waiting, p.checkOpen(p.fleet.now()))
	if p.halted == "" && p.refused == nil {
		p.skipIneligible()
	}
	if p.halted == "" && waiting == nil {
		p.admit()
	}
	return buildStatus(p.NacelleRollout, p.tenants, p.halted, waiting)
}

func (p *pass) selectTenants() error {
	var first, rest []api.RolloutTenant
	for key, plane := range p.planes {
		entry := enter(api.RolloutTenant{Namespace: key.Namespace, Name: key.Name}, api.TenantPending, "", p.fleet.now())
		switch {
		case !p.selects(plane):
		case p.canarySelector.Matches(labels.Set(plane.Labels)):
			first = append(first, entry)
		default:
			rest = append(rest, entry)
		}
	}
	switch count := len(first) + len(rest); {
	case count == 0:
		return condition.New(reasonNoneSelected, "the selector matches no Hosted control plane")
	case count > maxTenants:
		return condition.New(api.ReasonInvalidSpec, "the selector matches %d control planes, and the limit is %d", count, maxTenants)
	case len(first) == 0 && p.Spec.CanarySelector != nil:
		return condition.New(reasonNoneSelected, "canarySelector matches none of the selected control planes")
	}
	byName := func(a, b api.RolloutTenant) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	}
	slices.SortFunc(first, byName)
	slices.SortFunc(rest, byName)
	p.tenants = slices.Concat(first, rest)
	return nil
}

// advance looks at the control planes whose turn it is, and takes the next step of each.
func (p *pass) advance() {
	turns := make([]*turn, len(p.tenants))
	var looks sync.WaitGroup
	for i, entry := range p.tenants {
		if last := p.clocks[keyOf(entry)]; isActive(entry.Phase) {
			looks.Go(func() {
				found := p.fleet.look(entry)
				turns[i] = new(newTurn(p.settings, entry, found, last, p.fleet.now()))
			})
		}
	}
	looks.Wait()

	clear(p.clocks)
	secondStep := p.checkOpen(p.fleet.now())
	for i, t := range turns {
		if t == nil {
			continue
		}
		p.tenants[i], p.clocks[keyOf(t.entry)] = t.entry, t.clock
		secondStep = cmp.Or(secondStep, t.checkNoThreat())
	}
	// What halts the rollout comes first, so that no other control plane takes a step in the same pass.
	for i, t := range turns {
		if t == nil {
			continue
		}
		next := t.decide(limits{})
		if next.phase == api.TenantGoingBack || next.phase == api.TenantFailed || t.entry.Phase == api.TenantGoingBack {
			p.take(i, t, next)
			turns[i] = nil
			if p.halted == "" || strings.HasSuffix(p.halted, messageHalted) {
				p.halted = fmt.Sprintf("%s: %s", keyOf(t.entry), p.tenants[i].Message)
			}
		}
	}
	for i, t := range turns {
		if t != nil {
			firstStep := p.checkRoom(t.entry.HostingNodes, func(phase api.TenantPhase) bool { return phase != api.TenantRehearsing })
			firstStep = cmp.Or(firstStep, p.checkCanaries(t.entry))
			p.take(i, t, t.decide(limits{halted: p.halted != "", firstStep: firstStep, secondStep: secondStep}))
		}
	}
}

func (p *pass) take(i int, t *turn, next step) {
	if next.record != nil {
		// The reason for going back is kept even if the write fails. The next pass writes again.
		if err := p.fleet.write(t.plane, *next.record); err != nil && next.phase != api.TenantGoingBack {
			next = t.stay("can't change it: " + condition.Message(err))
		}
	}
	p.tenants[i] = enter(t.entry, next.phase, next.message, t.now)
	if next.phase != api.TenantGoingBack { // if the status isn't saved, the next pass must come to the same decision
		p.clocks[keyOf(t.entry)] = t.clock.in(p.tenants[i])
	}
}

// awaitsCanaries reports whether too few control planes have been upgraded to the image for the others to get it.
func (p *pass) awaitsCanaries(image string) bool {
	var upgraded int32
	for _, entry := range p.tenants {
		if entry.Phase == api.TenantUpgraded && entry.Image == image {
			upgraded++
		}
	}
	return upgraded < p.canaries()
}

func (p *pass) canaries() int32 { return *cmp.Or(p.Spec.Canaries, new(int32(1))) }

// checkCanaries returns an error if a control plane would overtake the canaries. It may have got its turn only to be rehearsed.
func (p *pass) checkCanaries(entry api.RolloutTenant) error {
	if !entry.Canary && p.awaitsCanaries(entry.Image) {
		return errors.New("the canaries have not been upgraded")
	}
	return nil
}

// checkRoom returns an error if one of the nodes has maxPerNode control planes whose turn it is, in a phase that counts.
func (p *pass) checkRoom(nodes []string, counts func(api.TenantPhase) bool) error {
	for _, node := range nodes {
		var found int32
		for _, entry := range p.tenants {
			if isActive(entry.Phase) && counts(entry.Phase) && slices.Contains(entry.HostingNodes, node) {
				found++
			}
		}
		if found >= p.Spec.MaxPerNode {
			return fmt.Errorf("hosting node %s has no room", node)
		}
	}
	return nil
}

func (p *pass) skipIneligible() {
	for i, entry := range p.tenants {
		if entry.Phase != api.TenantPending {
			continue
		}
		// Another rollout may yet take it back to a version that this one upgrades.
		if plane := p.planes[keyOf(entry)]; plane != nil {
			taken, _ := recordOf(plane)
			if taken.ID != "" && taken.UID != p.UID && !taken.isLeftToOwner(plane.Spec) {
				p.tenants[i].Message = "waiting for NacelleRollout " + shorten(taken.rollout().String()) + " to finish with it"
				continue
			}
		}
		p.tenants[i].Message = ""
		if why := p.whyNever(p.planes[keyOf(entry)]); why != "" {
			p.tenants[i] = enter(entry, api.TenantSkipped, why, p.fleet.now())
		}
	}
}

// admit gives pending control planes their turn, as far as the limits allow. Each image has its own canaries. They are chosen
// anew in each pass, so one that is skipped is replaced by the next control plane. One that is only rehearsed neither is a
// canary nor waits for them.
func (p *pass) admit() {
	var active int32
	begun := map[string]int32{}
	for _, entry := range p.tenants {
		if isActive(entry.Phase) {
			active++
		}
		if entry.Phase == api.TenantUpgraded || isActive(entry.Phase) && (entry.Canary || entry.Phase != api.TenantRehearsing) {
			begun[entry.Image]++
		}
	}
	for i, entry := range p.tenants {
		if entry.Phase != api.TenantPending || active >= p.Spec.MaxConcurrent {
			continue
		}
		plane := p.planes[keyOf(entry)]
		image := p.imageFor(p.versionFor(plane))
		isCanary := !p.Spec.DryRun && !p.onlyRehearses(plane) && p.awaitsCanaries(image)
		if isCanary {
			if begun[image] >= p.canaries() {
				continue
			}
			begun[image]++ // also if it has to wait, so that it stays a canary
		}
		if HasTaken(plane) {
			continue
		}
		nodes, known := p.fleet.hostingNodes(plane)
		if !known {
			return
		}
		if p.checkRoom(nodes, isActive) == nil {
			entry.Canary, entry.Image, entry.HostingNodes = isCanary, image, nodes
			p.tenants[i] = enter(entry, api.TenantRehearsing, "", p.fleet.now())
			active++
		}
	}
}
