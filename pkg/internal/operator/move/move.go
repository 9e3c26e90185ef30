// Package move carries out NacelleMoves, which move a namespace to another management cluster.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

const (
	finalizer   = "nacelle.io/move"
	passTimeout = 15 * time.Minute
	// patience is how long the source stays paused for a move that is held up.
	patience = 2 * time.Minute
)

// Mover is what all moves share.
type Mover struct {
	// Source is the operator's own cluster, and isn't cached: an outdated phase would undo a later one.
	Source client.Client
	// Allowed are the namespaces that may move.
	Allowed []string
	// ClusterctlConfig is the path of clusterctl's configuration, or empty.
	ClusterctlConfig string
	// Operator says how the operator is installed in a target.
	Operator OperatorValues
	// OwnEndpoint returns the address of the source's API from outside.
	OwnEndpoint func(context.Context) (cluster.Endpoint, error)
	// Interval is the longest time between two looks at a move.
	Interval time.Duration

	// turns has a *sync.Mutex for each allowed namespace, so that no two moves begin at once.
	turns sync.Map
	// configuring guards clusterctl's configuration, which is global.
	configuring sync.Mutex
}

// pass is one look at one move.
type pass struct {
	*Mover
	move, stored *api.NacelleMove
	// target is nil until reach has succeeded.
	target *target
}

// step is a phase's work. It may be cut off anywhere and run again, and returns nil when the next phase may begin.
type step struct {
	work func(*pass, context.Context) error
	next api.MovePhase
}

var steps = map[api.MovePhase]step{
	api.MoveWaiting:     {(*pass).reach, api.MoveInstalling},
	api.MoveInstalling:  {(*pass).install, api.MoveChecking},
	api.MoveChecking:    {(*pass).check, api.MoveCopying},
	api.MoveCopying:     {(*pass).copy, api.MoveVerifying},
	api.MoveVerifying:   {(*pass).verify, api.MoveDeleting},
	api.MoveDeleting:    {(*pass).deleteOriginals, api.MoveUnpausing},
	api.MoveUnpausing:   {(*pass).unpauseCopies, api.MoveDone},
	api.MoveRollingBack: {(*pass).rollBack, api.MoveFailed},
}

// hopeless marks an error that waiting doesn't mend.
type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// canRollBack holds while the source is paused, and still whole.
func canRollBack(phase api.MovePhase) bool {
	return phase == api.MoveCopying || phase == api.MoveVerifying
}

// mustEnd holds while a move can't be left as it is.
func mustEnd(phase api.MovePhase) bool {
	return canRollBack(phase) || phase == api.MoveDeleting || phase == api.MoveUnpausing || phase == api.MoveRollingBack
}

// Reconcile does at most one phase, so that each is recorded before the next begins.
func (m *Mover) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if slices.Contains(m.Allowed, request.Namespace) {
		turn, _ := m.turns.LoadOrStore(request.Namespace, &sync.Mutex{})
		turn.(*sync.Mutex).Lock()
		defer turn.(*sync.Mutex).Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	p := &pass{Mover: m, move: &api.NacelleMove{}}
	if err := m.Source.Get(ctx, request.NamespacedName, p.move); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	status := &p.move.Status
	if err := p.holdFinalizer(ctx); err != nil || p.move.DeletionTimestamp != nil && !mustEnd(status.Phase) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p.stored = p.move.DeepCopy()
	before := status.Phase
	p.run(ctx)
	if p.target != nil {
		p.target.connection.Close()
	}
	if err := p.save(ctx); err != nil {
		return reconcile.Result{}, err
	}
	switch {
	case status.Phase != before:
		logging.Log().Info("A move's phase changed", "namespace", p.move.Namespace, "name", p.move.Name, "phase", status.Phase)
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case !status.StuckSince.IsZero():
		return reconcile.Result{RequeueAfter: min(m.Interval, time.Second+time.Since(status.StuckSince.Time)/10)}, nil
	}
	return reconcile.Result{RequeueAfter: m.Interval}, nil
}

// holdFinalizer has it from the phase before the first that changes anything.
func (p *pass) holdFinalizer(ctx context.Context) error {
	before, phase := p.move.DeepCopy(), p.move.Status.Phase
	change := controllerutil.RemoveFinalizer
	if mustEnd(phase) || phase == api.MoveChecking && p.move.DeletionTimestamp == nil {
		change = controllerutil.AddFinalizer
	}
	if !change(p.move, finalizer) {
		return nil
	}
	if !mustEnd(phase) {
		if err := p.Source.Delete(ctx, p.keptKubeconfig()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return p.Source.Patch(ctx, p.move, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (p *pass) run(ctx context.Context) {
	status := &p.move.Status
	switch phase := status.Phase; {
	case phase == api.MoveFailed:
	case phase == api.MoveDone:
		p.note(p.describeSource(ctx))
	case !slices.Contains(p.Allowed, p.move.Namespace) && phase != api.MoveUnpausing && phase != api.MoveRollingBack:
		refusal := fmt.Errorf("the operator's installer hasn't allowed namespace %s to move; see its value allowMove", p.move.Namespace)
		status.Phase = cmp.Or(phase, api.MoveWaiting)
		if p.note(refusal); canRollBack(phase) {
			p.giveUp(refusal)
		}
	case p.move.Spec.DryRun && !mustEnd(phase):
		status.Phase = api.MoveDryRun
		p.note(p.dryRun(ctx))
	case phase == "" || phase == api.MoveDryRun:
		p.enter(api.MoveWaiting)
	case canRollBack(phase) && p.move.DeletionTimestamp != nil:
		p.giveUp(errors.New("the NacelleMove was deleted"))
	default:
		p.work(ctx)
	}
}

func (p *pass) work(ctx context.Context) {
	status := &p.move.Status
	step, known := steps[status.Phase]
	if !known {
		p.note(fmt.Errorf("this operator doesn't know the phase %s", status.Phase))
		return
	}
	err := step.work(p, ctx)
	if err == nil {
		p.enter(step.next)
		return
	}
	p.note(err)
	if _, isHopeless := errors.AsType[hopeless](err); canRollBack(status.Phase) && (isHopeless || p.outOfPatience()) {
		p.giveUp(err)
	}
}

func (p *pass) enter(phase api.MovePhase) {
	status := &p.move.Status
	if status.Phase, status.Message, status.StuckSince = phase, "", (metav1.Time{}); phase == api.MoveFailed {
		status.Message = "rolled back, as " + status.Failure
	}
}

func (p *pass) note(obstacle error) {
	status := &p.move.Status
	if obstacle == nil {
		status.StuckSince = metav1.Time{}
		return
	}
	status.Message, status.StuckSince = problem.Message(obstacle), cmp.Or(status.StuckSince, metav1.Now().Rfc3339Copy())
}

func (p *pass) outOfPatience() bool {
	since := p.move.Status.StuckSince
	return !since.IsZero() && time.Since(since.Time) > patience
}

func (p *pass) giveUp(why error) {
	p.move.Status.Failure = problem.Message(why)
	p.enter(api.MoveRollingBack)
}

func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.move.Status, p.stored.Status) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second) // the status says what took so long
	defer cancel()
	if err := p.Source.Status().Patch(ctx, p.move, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.stored = p.move.DeepCopy()
	return nil
}
