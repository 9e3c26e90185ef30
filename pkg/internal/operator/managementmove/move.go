// Package managementmove is the operator's controller for NacelleMoves. A management move takes the Cluster API objects
// and control planes of one namespace from this cluster, the source, to another management cluster, the target. The
// tenants' pods stay where they are.
//
// A move goes through the phases in the table steps, and records each in its status, so it continues after a restart.
// If it fails before the first original is deleted, it rolls back.
package managementmove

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
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	finalizer = "nacelle.io/move"
	// reconcileTimeout limits one Reconcile call.
	reconcileTimeout = 15 * time.Minute
	// stuckTimeout is how long a blocked move keeps the source paused before it rolls back. It is also how long a
	// rollback keeps trying to delete the copies.
	stuckTimeout = 2 * time.Minute
)

// Mover reconciles NacelleMoves.
type Mover struct {
	// Source is a client for the operator's own cluster. It must not be cached: a stale phase would repeat a step, and
	// undo the work of a later one.
	Source client.Client
	// Allowed lists the namespaces that may be moved.
	Allowed []string
	// ClusterctlConfig is the path of clusterctl's configuration, or empty.
	ClusterctlConfig string
	// Operator holds this operator's settings, as the chart values with which a move installs an operator in its
	// target.
	Operator installation.Values
	// OwnPod names the operator's pod, whose Deployment supplies more of those values. It is empty if the operator
	// doesn't run in a pod.
	OwnPod client.ObjectKey
	// OwnEndpoint returns the address at which other clusters reach the source's API.
	OwnEndpoint func(context.Context) (cluster.Endpoint, error)
	// Interval is the longest time between two reconciles of a move.
	Interval time.Duration
	// Events gets an Event for each phase, and one when the move becomes blocked.
	Events events.EventRecorder

	// namespaceLocks holds a *sync.Mutex for each allowed namespace, so that two moves of one namespace can't start at
	// once.
	namespaceLocks sync.Map
	// clusterctlMu guards clusterctl's configuration, which is global to the process.
	clusterctlMu sync.Mutex
}

// scope holds the state of one Reconcile call.
type scope struct {
	*Mover
	// move is the NacelleMove as it is being changed, and stored is the version that was last read or written.
	move, stored *api.NacelleMove
	// target is nil until connectTarget has built a client.
	target *target
}

// step is the work of one phase, and the phase that follows it.
type step struct {
	// run returns nil when the next phase may begin. It may be interrupted at any point, and is then run again.
	run  func(*scope, context.Context) error
	next api.MovePhase
}

var steps = map[api.MovePhase]step{
	api.MoveWaiting:     {(*scope).connectTarget, api.MoveInstalling},
	api.MoveInstalling:  {(*scope).install, api.MoveChecking},
	api.MoveChecking:    {(*scope).check, api.MoveCopying},
	api.MoveCopying:     {(*scope).copy, api.MoveVerifying},
	api.MoveVerifying:   {(*scope).verify, api.MoveDeleting},
	api.MoveDeleting:    {(*scope).deleteOriginals, api.MoveUnpausing},
	api.MoveUnpausing:   {(*scope).unpauseCopies, api.MoveDone},
	api.MoveRollingBack: {(*scope).rollBack, api.MoveFailed},
}

// terminalError marks an error that is not retried. The move rolls back at once, if it still can.
type terminalError struct{ error }

func (e terminalError) Unwrap() error { return e.error }

// canRollBack reports whether the source is paused in this phase, and none of its objects has been deleted yet.
func canRollBack(phase api.MovePhase) bool {
	return phase == api.MoveCopying || phase == api.MoveVerifying
}

// mustFinish reports whether a move in this phase has changed the clusters, so that it must complete or roll back and
// can't be abandoned.
func mustFinish(phase api.MovePhase) bool {
	return canRollBack(phase) || phase == api.MoveDeleting || phase == api.MoveUnpausing || phase == api.MoveRollingBack
}

// Reconcile runs at most one phase of a move, so that each phase is recorded before the next begins.
func (m *Mover) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if slices.Contains(m.Allowed, request.Namespace) {
		stored, _ := m.namespaceLocks.LoadOrStore(request.Namespace, &sync.Mutex{})
		lock := stored.(*sync.Mutex)
		lock.Lock()
		defer lock.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	s := &scope{Mover: m, move: &api.NacelleMove{}}
	if err := m.Source.Get(ctx, request.NamespacedName, s.move); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	status := &s.move.Status
	if err := s.syncFinalizer(ctx); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if s.move.DeletionTimestamp != nil && !mustFinish(status.Phase) {
		return reconcile.Result{}, nil
	}
	s.stored = s.move.DeepCopy()
	before, wasBlocked := status.Phase, isBlocked(*status)
	s.advance(ctx)
	if s.target != nil {
		s.target.connection.Close()
	}
	if err := s.saveStatus(ctx); err != nil {
		return reconcile.Result{}, err
	}
	switch {
	case status.Phase != before:
		logging.Log().Info("A move's phase changed", "namespace", s.move.Namespace, "name", s.move.Name, "phase", status.Phase)
		s.recordPhase()
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case !status.StuckSince.IsZero():
		if isBlocked(*status) && !wasBlocked {
			s.recordPhase()
		}
		return reconcile.Result{RequeueAfter: min(m.Interval, time.Second+time.Since(status.StuckSince.Time)/10)}, nil
	}
	return reconcile.Result{RequeueAfter: m.Interval}, nil
}

// syncFinalizer adds the finalizer in the Checking phase, so that it is in place before anything is paused, and removes
// it when the move has ended. The saved copy of the target's kubeconfig is deleted along with it.
func (s *scope) syncFinalizer(ctx context.Context) error {
	before, phase := s.move.DeepCopy(), s.move.Status.Phase
	var changed bool
	if mustFinish(phase) || phase == api.MoveChecking && s.move.DeletionTimestamp == nil {
		changed = controllerutil.AddFinalizer(s.move, finalizer)
	} else {
		changed = controllerutil.RemoveFinalizer(s.move, finalizer)
	}
	if !changed {
		return nil
	}
	if !mustFinish(phase) {
		if err := s.Source.Delete(ctx, s.savedKubeconfig()); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return s.Source.Patch(ctx, s.move, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// advance decides what the move does next, does it, and updates the status in memory.
func (s *scope) advance(ctx context.Context) {
	status := &s.move.Status
	switch phase := status.Phase; {
	case phase == api.MoveFailed:
	case phase == api.MoveDone:
		s.setBlocked(s.reportSourceUsage(ctx))
	case !slices.Contains(s.Allowed, s.move.Namespace) && phase != api.MoveUnpausing && phase != api.MoveRollingBack:
		refusal := fmt.Errorf("the operator is not allowed to move namespace %s; "+
			"see its value allowMove, or with clusterctl NACELLE_MOVE_NAMESPACE", s.move.Namespace)
		status.Phase = cmp.Or(phase, api.MoveWaiting)
		s.setBlocked(refusal)
		if canRollBack(phase) {
			s.startRollback(refusal)
		}
	case s.move.Spec.DryRun && !mustFinish(phase):
		status.Phase = api.MoveDryRun
		s.setBlocked(s.dryRun(ctx))
	case phase == "" || phase == api.MoveDryRun:
		s.enterPhase(api.MoveWaiting)
	case canRollBack(phase) && s.move.DeletionTimestamp != nil:
		s.startRollback(errors.New("the NacelleMove was deleted"))
	default:
		s.runPhase(ctx)
		if status.Phase == api.MoveDone { // whoever waits for the end reads this next
			s.setBlocked(s.reportSourceUsage(ctx))
		}
	}
}

// runPhase runs the step of the current phase. If that fails with a terminalError, or has failed for longer than
// stuckTimeout, the move rolls back if it still can.
func (s *scope) runPhase(ctx context.Context) {
	status := &s.move.Status
	step, known := steps[status.Phase]
	if !known {
		s.setBlocked(fmt.Errorf("this operator doesn't know the phase %s", status.Phase))
		return
	}
	err := step.run(s, ctx)
	if err == nil {
		s.enterPhase(step.next)
		return
	}
	s.setBlocked(err)
	_, terminal := errors.AsType[terminalError](err)
	if canRollBack(status.Phase) && (terminal || s.stuckTooLong()) {
		s.startRollback(err)
	}
}

func (s *scope) enterPhase(phase api.MovePhase) {
	status := &s.move.Status
	status.Phase, status.Message, status.StuckSince = phase, "", metav1.Time{}
	if phase == api.MoveFailed {
		status.Message = "rolled back because " + status.Failure
	}
}

// setBlocked records in the status which error blocks the move, and since when it has been blocked. A nil error clears
// that time.
func (s *scope) setBlocked(err error) {
	status := &s.move.Status
	if err == nil {
		status.StuckSince = metav1.Time{}
		return
	}
	status.Message = condition.Message(err)
	if status.StuckSince.IsZero() {
		status.StuckSince = metav1.Now().Rfc3339Copy()
	}
}

func (s *scope) stuckTooLong() bool {
	since := s.move.Status.StuckSince
	return !since.IsZero() && time.Since(since.Time) > stuckTimeout
}

func (s *scope) startRollback(cause error) {
	s.move.Status.Failure = condition.Message(cause)
	s.enterPhase(api.MoveRollingBack)
}

func (s *scope) saveStatus(ctx context.Context) error {
	setConditions(s.move)
	if equality.Semantic.DeepEqual(s.move.Status, s.stored.Status) {
		return nil
	}
	// Write the status even if the reconcile has timed out, because it says what was blocking.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	patch := client.MergeFromWithOptions(s.stored, client.MergeFromWithOptimisticLock{})
	if err := s.Source.Status().Patch(ctx, s.move, patch); err != nil {
		return err
	}
	s.stored = s.move.DeepCopy()
	return nil
}
