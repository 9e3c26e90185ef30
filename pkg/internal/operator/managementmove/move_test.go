// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// reconcileOnce calls Reconcile, and returns the move as it is stored afterwards.
func reconcileOnce(t *testing.T, mover *Mover) *api.NacelleMove {
	t.Helper()
	key := client.ObjectKey{Namespace: testNamespace, Name: "out"}
	if mover.Events == nil {
		mover.Events = &events.FakeRecorder{}
	}
	_, err := mover.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
	want.NoError(t, err)
	var move api.NacelleMove
	want.NoError(t, mover.Source.Get(t.Context(), key, &move))
	return &move
}

func TestAMoveRollsBackOnlyBeforeOriginalsAreDeleted(t *testing.T) {
	longAgo := metav1.NewTime(time.Now().Add(-2 * stuckTimeout))
	failures := map[string]func(*Mover, *api.NacelleMove){
		"the target stays out of reach": func(_ *Mover, move *api.NacelleMove) { move.Status.StuckSince = longAgo },
		"the namespace isn't allowed":   func(mover *Mover, _ *api.NacelleMove) { mover.Allowed = nil },
		"the move is deleted":           func(_ *Mover, move *api.NacelleMove) { move.DeletionTimestamp = &longAgo },
	}
	for name, cause := range failures {
		for phase, next := range map[api.MovePhase]api.MovePhase{
			api.MoveCopying: api.MoveRollingBack, api.MoveVerifying: api.MoveRollingBack,
			api.MoveDeleting: api.MoveDeleting, api.MoveUnpausing: api.MoveUnpausing,
		} {
			t.Run(name+" in "+string(phase), func(t *testing.T) {
				mover, move := &Mover{Allowed: []string{testNamespace}}, newMove(api.MoveStatus{Phase: phase})
				move.Finalizers = []string{finalizer}
				cause(mover, move)
				mover.Source = clusterWith(t, move)
				after := reconcileOnce(t, mover)
				want.Equal(t, after.Status.Phase, next)
				want.Equal(t, after.Status.Failure != "", next == api.MoveRollingBack)
				want.Equal(t, after.Finalizers, []string{finalizer})
			})
		}
	}
}

func TestAShortOutageOfTheTargetIsWaitedOut(t *testing.T) {
	mover := &Mover{Allowed: []string{testNamespace}, Source: clusterWith(t, newMove(api.MoveStatus{Phase: api.MoveCopying}))}
	status := reconcileOnce(t, mover).Status
	want.Equal(t, status.Phase, api.MoveCopying)
	want.Equal(t, status.StuckSince.IsZero(), false)
	want.Equal(t, strings.Contains(status.Message, "waiting for the target's kubeconfig"), true)
}

func TestAMoveThatStaysBlockedSaysSoOnce(t *testing.T) {
	recorder := events.NewFakeRecorder(10)
	mover := &Mover{
		Allowed: []string{testNamespace}, Source: clusterWith(t, newMove(api.MoveStatus{Phase: api.MoveUnpausing})), Events: recorder,
	}
	move := reconcileOnce(t, mover)
	want.Equal(t, len(recorder.Events), 0)

	move.Status.StuckSince = metav1.NewTime(time.Now().Add(-2 * blockedAfter))
	want.NoError(t, mover.Source.Status().Update(t.Context(), move))
	reconcileOnce(t, mover)
	done := meta.FindStatusCondition(reconcileOnce(t, mover).Status.Conditions, api.MoveDoneCondition)
	want.Error(t, errors.New(done.Message), "waiting for the target's kubeconfig")
	if len(recorder.Events) != 1 {
		t.Fatalf("got %d Events, want 1", len(recorder.Events))
	}
	want.Equal(t, <-recorder.Events, "Warning Unpausing the move is in the phase Unpausing, and is blocked; status.message says why")
}

func TestARollbackUnpausesTheSourceWithoutTheTarget(t *testing.T) {
	paused := &clusterv1.Cluster{ObjectMeta: named("acme"), Spec: clusterv1.ClusterSpec{Paused: new(true)}}
	move := newMove(api.MoveStatus{Phase: api.MoveRollingBack, Failure: "it failed", Objects: []api.MovedObject{movedCluster("acme")}})
	mover := &Mover{Source: clusterWith(t, move, paused)}

	move = reconcileOnce(t, mover)
	want.Equal(t, move.Status.Phase, api.MoveRollingBack)
	var unpaused clusterv1.Cluster
	want.NoError(t, mover.Source.Get(t.Context(), client.ObjectKeyFromObject(paused), &unpaused))
	want.Equal(t, unpaused.Spec.Paused, nil)

	move.Status.StuckSince = metav1.NewTime(time.Now().Add(-2 * stuckTimeout))
	want.NoError(t, mover.Source.Status().Update(t.Context(), move))
	status := reconcileOnce(t, mover).Status
	want.Equal(t, status.Phase, api.MoveFailed)
	want.Equal(t, status.Message, "rolled back because it failed; paused copies may be left in the target")
	want.Equal(t, len(reconcileOnce(t, mover).Finalizers), 0)
}
