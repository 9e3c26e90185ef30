// Package rollout is the operator's controller for NacelleRollouts, which upgrade many Hosted control planes in turn.
//
// It replaces no pod itself. It writes a record and spec.version to a NacelleControlPlane, and that object's own reconciliation
// does what they say. record.go is what the two share. pass.go decides whose turn it is, turn.go finds what is wrong with
// that control plane, decide.go picks its next step, and release.go cleans up after a turn or a deleted rollout.
package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
)

const (
	reconcileTimeout = 2 * time.Minute
	// soon is the delay of a pass that has something to go on with.
	soon = 200 * time.Millisecond
)

// Controller reconciles NacelleRollouts.
type Controller struct {
	// Live and Cache reach the operator's own cluster, without and with informers.
	Live   client.Client
	Cache  client.Reader
	Events events.EventRecorder
	// Interval is the longest time between two passes of a rollout that has not ended.
	Interval time.Duration
	Grants   []installation.RolloutGrant
	// Manages reports whether a rollout or a control plane is this operator's.
	Manages func(client.Object) bool
	// ImageFor returns the operator's image for a version of Kubernetes, or "".
	ImageFor func(version string) string
	// Open reads a control plane's objects in its hosting cluster.
	Open func(context.Context, *api.NacelleControlPlane) (*Site, error)

	mu       sync.Mutex
	memories map[types.NamespacedName]*memory
}

// memory is what the operator knows of a rollout beyond its status. Losing it only makes the rollout take longer.
type memory struct {
	uid    types.UID
	clocks map[types.NamespacedName]clock

	mu    sync.Mutex
	nodes map[types.NamespacedName]seenNodes
}

// AddTo adds the controller to the manager.
func (c *Controller) AddTo(mgr manager.Manager) error {
	c.memories = map[types.NamespacedName]*memory{}
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(&api.NacelleRollout{}, builder.OnlyMetadata, builder.WithPredicates(edited)).
		// This also finds the control planes of a rollout that was deleted while the operator was down.
		Watches(&api.NacelleControlPlane{}, handler.EnqueueRequestsFromMapFunc(takerOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 64}).
		Complete(c)
}

func takerOf(_ context.Context, plane client.Object) []reconcile.Request {
	if taken, _ := recordOf(plane); taken.ID != "" {
		return []reconcile.Request{{NamespacedName: taken.rollout()}}
	}
	return nil
}

// Reconcile runs one pass of a rollout, and then releases the control planes that it has finished with.
// A rollout needs no finalizer, because all of its control planes are released once it is gone.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	rollout := &api.NacelleRollout{}
	err := c.Live.Get(ctx, request.NamespacedName, rollout)
	isGone := apierrors.IsNotFound(err) || rollout.DeletionTimestamp != nil
	if !isGone && (err != nil || !c.Manages(rollout)) {
		return reconcile.Result{}, err
	}
	planes, err := c.listPlanes(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	var delay time.Duration
	if isGone {
		rollout = &api.NacelleRollout{}
	} else {
		delay, err = c.runPass(ctx, rollout, planes)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // the rollout has changed during the pass
		return reconcile.Result{RequeueAfter: soon}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if delay == 0 {
		c.forget(request.NamespacedName)
	}
	if remain := c.releaseAll(ctx, request.NamespacedName, rollout, planes); remain && delay == 0 {
		delay = c.Interval
	}
	return reconcile.Result{RequeueAfter: delay}, nil
}

func (c *Controller) listPlanes(ctx context.Context) (map[types.NamespacedName]*api.NacelleControlPlane, error) {
	var list api.NacelleControlPlaneList
	err := c.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	planes := make(map[types.NamespacedName]*api.NacelleControlPlane, len(list.Items))
	for i := range list.Items {
		if plane := &list.Items[i]; c.Manages(plane) {
			planes[client.ObjectKeyFromObject(plane)] = plane
		}
	}
	return planes, err
}

// runPass advances the rollout and saves its status. It returns the time until the next pass, or zero if the rollout has ended.
func (c *Controller) runPass(
	ctx context.Context, rollout *api.NacelleRollout, planes map[types.NamespacedName]*api.NacelleControlPlane,
) (time.Duration, error) {
	before, remembered := rollout.DeepCopy(), c.memoryOf(rollout)
	parsed := newSettings(before, c.Grants, c.ImageFor)
	live := &liveFleet{Controller: c, ctx: ctx, rollout: parsed, memory: remembered}
	rollout.Status = (&pass{settings: parsed, fleet: live, planes: planes, clocks: remembered.clocks}).run()
	if !equality.Semantic.DeepEqual(before.Status, rollout.Status) {
		ifUnchanged := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		if err := c.Live.Status().Patch(ctx, rollout, ifUnchanged); err != nil {
			return 0, err
		}
		c.emitEvents(before.Status, rollout, planes)
	}
	samePhase := func(a, b api.RolloutTenant) bool { return a.Phase == b.Phase }
	switch {
	case hasEnded(rollout.Status):
		return 0, nil
	case !slices.EqualFunc(before.Status.Tenants, rollout.Status.Tenants, samePhase):
		return soon, nil
	}
	return c.Interval, nil
}

func (c *Controller) memoryOf(rollout *api.NacelleRollout) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := client.ObjectKeyFromObject(rollout)
	if known := c.memories[key]; known == nil || known.uid != rollout.UID {
		c.memories[key] = &memory{uid: rollout.UID, clocks: map[types.NamespacedName]clock{}, nodes: map[types.NamespacedName]seenNodes{}}
	}
	return c.memories[key]
}

func (c *Controller) forget(rollout types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memories, rollout)
}
