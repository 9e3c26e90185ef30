package noderollout

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

// relistPeriod is how often a rollout with room for another node looks for one, unless a node has just finished.
const relistPeriod = 30 * time.Second

// rollout is one sync's work on the stored Rollout. A change to state takes effect only when the sync has saved it.
type rollout struct {
	*Controller
	state *nodeupgrade.Rollout
	now   time.Time
}

func (r *rollout) eventf(format string, args ...any) { r.state.AddEvent(fmt.Sprintf(format, args...)) }

// stop lets no further node begin. The first problem is the one that is kept.
func (r *rollout) stop(problem string) {
	if r.state.Problem == "" {
		r.state.Problem = nodeupgrade.Printable(problem)
	}
}

// accept acts on a new request.
func (r *rollout) accept(request nodeupgrade.Request) {
	r.state.RequestID = request.ID
	if !request.Cancel {
		r.start(request.Options)
	} else if r.state.Phase == nodeupgrade.Running {
		r.stop("it was cancelled")
	}
}

// start begins a rollout, which takes over the orders of the previous one.
func (r *rollout) start(options nodeupgrade.Options) {
	options.MaxUnavailable = max(options.MaxUnavailable, 1)
	*r.state = nodeupgrade.Rollout{
		Options: options, Phase: nodeupgrade.Running,
		RequestID: r.state.RequestID, Orders: r.state.Orders, EventCount: r.state.EventCount,
	}
	for i := range r.state.Orders {
		r.state.Orders[i].Waiting = "" // so that the new command is told of it
	}
	r.listedAt = time.Time{}
}

// startIfDue begins an automatic rollout if there is a node for it. Otherwise it returns when to look again.
func (r *rollout) startIfDue(ctx context.Context) (time.Duration, error) {
	if !r.Automatic || r.state.Phase == nodeupgrade.Halted && r.state.Target == r.Own {
		return idlePause, nil
	}
	if r.CheckReplicas() != nil {
		return replicasPause, nil //nolint:nilerr // the replicas are being replaced
	}
	served, err := r.servedMinor(ctx)
	if err != nil || nodeupgrade.CheckServed(r.Own, served) != nil {
		return automaticPause, err
	}
	plan, err := r.plan(ctx, func(node *corev1.Node) bool {
		// A silent node is asked again only after a pause, or each rollout would at once be followed by another.
		return r.now.Sub(r.listedAt) >= automaticPause || !slices.Contains(r.state.Skipped[nodeupgrade.NoAnswer], node.Name)
	})
	if err == nil && len(plan.Pending) > 0 {
		r.start(nodeupgrade.Options{
			MaxUnavailable: r.MaxUnavailable,
			DrainTimeout:   metav1.Duration{Duration: nodeupgrade.DefaultDrainTimeout},
			ReadyTimeout:   metav1.Duration{Duration: nodeupgrade.DefaultReadyTimeout},
		})
	}
	if len(plan.Skipped[nodeupgrade.NotReady]) > 0 {
		return notReadyPause, err
	}
	return automaticPause, err
}

// advance moves each node on that has an order, gives orders to further nodes, and ends the rollout when none is left.
func (r *rollout) advance(ctx context.Context) error {
	ending := nodeupgrade.Halted
	replicasErr := r.CheckReplicas()
	r.setWaiting(&r.state.Waiting, "", replicasErr)
	if replicasErr == nil {
		served, err := r.servedMinor(ctx)
		if err != nil {
			return err
		}
		if err := nodeupgrade.CheckServed(r.Own, served); err != nil {
			ending = nodeupgrade.Refused
			r.stop(err.Error())
		}
		r.checkTarget()
	}
	if err := r.advanceOrders(ctx, replicasErr != nil); err != nil {
		return err
	}
	if r.state.Problem != "" && len(r.state.Orders) == 0 {
		r.state.Phase = ending
		if r.state.Target == (nodeupgrade.Version{}) { // so that a cancelled rollout doesn't start again automatically
			r.state.Target = r.Own
		}
		return nil
	}
	if r.state.Problem == "" && replicasErr == nil {
		return r.addOrders(ctx)
	}
	return nil
}

// checkTarget sets the target of a new rollout, and stops one whose server has got another binary since.
func (r *rollout) checkTarget() {
	switch {
	case r.state.Problem != "":
	case r.state.Target == nodeupgrade.Version{}:
		r.state.Target = r.Own
		r.eventf("Upgrading the workers to %s, %d at a time", r.Own, r.state.MaxUnavailable)
	case r.state.Target != r.Own:
		r.stop(fmt.Sprintf("the server has changed to %s", r.Own))
	}
}

// setWaiting records what something is waiting for, and adds an event if that is new. reason may be nil.
func (r *rollout) setWaiting(field *string, prefix string, reason error) {
	if reason == nil {
		*field = ""
	} else if text := nodeupgrade.Printable(reason.Error()); *field != text {
		*field = text
		r.eventf("%sWaiting: %v", prefix, reason)
	}
}

// addOrders gives an order to as many nodes as may be unavailable, by name. If no node is left, the rollout is complete.
func (r *rollout) addOrders(ctx context.Context) error {
	state := r.state
	if busy := len(state.Orders); busy >= state.MaxUnavailable || busy > 0 && r.now.Sub(r.listedAt) < relistPeriod {
		return nil
	}
	silent := state.Skipped[nodeupgrade.NoAnswer]
	plan, err := r.plan(ctx, func(node *corev1.Node) bool {
		return state.OrderFor(node.Name).ID == "" && !slices.Contains(silent, node.Name)
	})
	if err != nil {
		return err
	}
	r.listedAt = r.now
	slices.Sort(plan.Pending)
	for _, node := range plan.Pending[:min(len(plan.Pending), state.MaxUnavailable-len(state.Orders))] {
		number := state.Upgraded + len(state.Orders) + 1
		total := number + len(plan.Pending) - 1 - slices.Index(plan.Pending, node)
		state.Orders = append(state.Orders, nodeupgrade.Order{
			ID: rand.Text(), Node: node, Target: state.Target, Step: nodeupgrade.Download, ReadyTimeout: state.ReadyTimeout,
		})
		r.eventf("%s: Downloading (node %d of %d)", node, number, total)
	}
	if len(state.Orders) == 0 {
		state.Phase, state.Skipped = nodeupgrade.Complete, plan.Skipped
		for _, node := range silent {
			state.Skipped.Add(nodeupgrade.NoAnswer, node)
		}
	}
	return nil
}
