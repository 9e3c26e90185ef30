package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover/wire"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

const defaultMoveTimeout = 10 * time.Minute

// advance only gives orders and looks on. The two servers do the switch between them, so it needs no operator.
func (r *relocation) advance(ctx context.Context) error {
	move := r.placement.Move
	if r.sourceErr == nil && r.source.Exists() {
		// The record may have been put back from a copy that is older than the order.
		if order := r.source.Order(); order.Is(cluster.Leave, move.ID) || order.Is(cluster.Left, move.ID) {
			if move.Ordered, move.To.Address = true, order.Peer; order.Role == cluster.Left {
				return r.finish(ctx)
			}
		}
	}
	var arriving wire.State
	var obstacle error
	if move.Ordered {
		arriving, obstacle = r.ask(ctx, r.target, r.targetErr, move.To.Address)
		if obstacle == nil && arriving.Serving && arriving.Order.Is(cluster.Arrive, move.ID) {
			return r.finish(ctx)
		}
		if obstacle == nil {
			obstacle = errors.New(cmp.Or(arriving.Problem, "the data is being copied"))
		}
	}
	switch {
	case move.Undo != nil:
		return r.rollBack(ctx)
	case move.Switched:
		return moving("the data was handed over, and the new pod doesn't serve yet: %w", obstacle)
	case !move.To.Is(r.plane.Spec.Hosting):
		return r.giveUp(ctx, "hosting was changed again")
	case arriving.Failed:
		return r.giveUp(ctx, arriving.Problem)
	}
	obstacle = cmp.Or(r.order(ctx), obstacle, errors.New("the data is being copied"))
	if r.timeIsUp() {
		return r.giveUp(ctx, "its time was up: "+problem.Message(obstacle))
	}
	return moving("%w", obstacle)
}

func (r *relocation) timeIsUp() bool {
	timeout, _ := time.ParseDuration(r.plane.Spec.Move.Timeout) // the CRD has checked it
	return time.Since(r.placement.Move.Began) > cmp.Or(timeout, defaultMoveTimeout)
}

// ask gets one server's own account.
func (r *relocation) ask(ctx context.Context, side site, sideErr error, address cluster.Endpoint) (wire.State, error) {
	if r.sourceErr == nil && r.source.Exists() {
		sideErr = cmp.Or(sideErr, r.connect(ctx, r.source))
	} else if r.targetErr == nil && r.target.Exists() {
		sideErr = cmp.Or(sideErr, r.connect(ctx, r.target))
	}
	if sideErr != nil || r.served.Connection == nil {
		return wire.State{}, cmp.Or(sideErr, errors.New("there is no credential for the API"))
	}
	config, err := rest.TLSConfigFor(r.served.Config)
	if err != nil {
		return wire.State{}, err
	}
	config.ServerName = r.endpoint.Host
	return wire.Peer{Address: r.wayTo(side, cmp.Or(address, r.endpoint)), TLS: config}.State(ctx)
}

// order has the source leave, but only once the new pod waits for it.
func (r *relocation) order(ctx context.Context) error {
	move := r.placement.Move
	if err := cmp.Or(r.sourceErr, r.targetErr); err != nil {
		return err
	} else if !r.source.Exists() {
		return errors.New("the old pods' StatefulSet is gone")
	}
	if !move.Ordered {
		if err := r.prepare(ctx); err != nil {
			return err
		}
		move.Ordered = true
		if err := r.savePlacement(ctx); err != nil {
			return err
		}
	}
	return r.source.SetOrder(ctx, cluster.MoveOrder{ID: move.ID, Role: cluster.Leave, Peer: move.To.Address}, new(int32(1)))
}

func (r *relocation) prepare(ctx context.Context) error {
	move := r.placement.Move
	id, err := r.source.Identity(ctx)
	switch {
	case err != nil:
		return err
	case id == nil || id.ID != move.Identity || id.Recovery.Epoch >= move.Epoch:
		return errors.New("the identity was deleted or restored during the move")
	case len(id.Rotations) > 0:
		return errors.New("waiting for a rotation to end")
	case r.target.Exists() && r.target.Order().ID == "":
		return errors.New("a control plane of this name runs there")
	}
	// A replica that is down can't leave etcd, and the one that stays would lose its quorum.
	if old := r.source.State(ctx); old.Trouble != nil || old.RollingOut || old.Replicas != r.source.Replicas() {
		return fmt.Errorf("waiting for the old pods: %w", cmp.Or(old.Trouble, errors.New("some are being replaced")))
	}
	if err := r.checkSpec(ctx, id); err != nil { // it may have been edited
		return err
	}
	request, err := r.request(ctx)
	if err := cmp.Or(err, r.target.TakeIdentity(ctx, *id, move.Epoch)); err != nil {
		return err
	}
	request.Spec.Replicas, request.Spec.Hosted.ReuseData = new(int32(1)), true
	request.Arrival = cluster.MoveOrder{ID: move.ID, Role: cluster.Arrive, Peer: cmp.Or(r.placement.Current.Address, r.source.Endpoint()), Epoch: move.Epoch}
	if err := r.target.Apply(ctx, request); err != nil {
		return err
	}
	address, err := r.target.Address(request.Spec.Move.Address, r.source.Endpoint())
	if err != nil || address.IsZero() {
		return cmp.Or(err, errors.New("the new Service has no outside address yet"))
	}
	state, err := r.ask(ctx, r.target, nil, address)
	pods := r.target.State(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("waiting for the new pod: %w", errors.Join(pods.Trouble, err))
	case !state.Order.Is(cluster.Arrive, move.ID) || state.Serving || pods.RollingOut:
		return fmt.Errorf("waiting for the new pod to answer at %s", address)
	}
	move.To.Address = address
	return nil
}

// finish takes the tenant's controllers out of the old hosting cluster, unless that stays out of reach.
func (r *relocation) finish(ctx context.Context) error {
	err, status := r.sourceErr, r.plane.Status
	if err == nil {
		left := cluster.MoveOrder{ID: r.placement.Move.ID, Role: cluster.Left, Peer: r.placement.Move.To.Address}
		err = errors.Join(r.source.SetOrder(ctx, left, new(int32(1))), r.removeHooks(ctx, api.TargetHosting))
	}
	if err == nil && r.hosting != r.local && status.KubeconfigSecret != "" {
		err = r.hosting.Remove(ctx, secretsPart, owned.Ref{GroupKind: secretKind, Namespace: status.ControllerNamespace, Name: status.KubeconfigSecret})
	}
	if err != nil && !r.timeIsUp() {
		return moving("the new pod serves; tidying the old hosting cluster: %w", err)
	}
	r.placement.Arrive()
	r.pods = tenant.Memory{}
	if err := r.savePlacement(ctx); err != nil || r.placement.Settled(r.plane.Spec) {
		return err
	}
	return moving("hosting was changed again")
}

func (r *relocation) giveUp(ctx context.Context, why string) error {
	move := r.placement.Move
	move.Undo = &placement.Undo{Why: why, At: time.Now().UTC().Truncate(time.Second), Generation: r.plane.Generation}
	if !move.To.Is(r.plane.Spec.Hosting) { // the newer spec hasn't been tried
		move.Undo.Generation = move.Generation
	}
	return cmp.Or(r.savePlacement(ctx), moving("rolling back, as %s", why))
}

// rollBack touches the destination only once the source has said that it will not hand over.
func (r *relocation) rollBack(ctx context.Context) error {
	move := r.placement.Move
	waiting := func(err error) error { return moving("rolling back, as %s: %w", move.Undo.Why, err) }
	if r.sourceErr != nil {
		return waiting(r.sourceErr)
	}
	if move.Ordered {
		err := r.source.SetOrder(ctx, cluster.MoveOrder{ID: move.ID, Role: cluster.Stay}, &move.Replicas)
		state, err := r.ask(ctx, r.source, err, r.placement.Current.Address)
		switch {
		case err != nil:
			return waiting(fmt.Errorf("only the old pod knows whether it has handed over: %w", err))
		case state.LeftBy == move.ID, state.Serving && state.Order.Is(cluster.Arrive, move.ID): // the second, if DNS leads to the new pod
			move.Switched, move.Undo = true, nil
			return cmp.Or(r.savePlacement(ctx), moving("it is too late to roll back"))
		case !state.Order.Is(cluster.Stay, move.ID):
			return waiting(errors.New("the old pod hasn't heard of it yet"))
		}
		move.Ordered = false
		if err := r.savePlacement(ctx); err != nil {
			return err
		}
	}
	if err := r.source.SetOrder(ctx, cluster.MoveOrder{}, &move.Replicas); err != nil {
		return waiting(err)
	}
	if err := r.clearTarget(ctx); err != nil && time.Since(move.Undo.At) < cleanupPatience {
		return waiting(err)
	}
	r.placement.Move, r.placement.RolledBack = nil, move.Undo
	if err := r.savePlacement(ctx); err != nil || r.placement.Settled(r.plane.Spec) {
		return err
	}
	return moving("rolled back, as %s", move.Undo.Why)
}

// clearTarget removes only what this move has made.
func (r *relocation) clearTarget(ctx context.Context) error {
	switch move := r.placement.Move; {
	case r.targetErr != nil:
		return r.targetErr
	case r.target.Exists() && r.target.Order().ID != move.ID:
		return nil
	case move.FoundPods:
		return r.target.SetOrder(ctx, cluster.MoveOrder{ID: move.ID, Role: cluster.Left}, nil)
	case move.FoundData:
		return r.target.Remove(ctx, api.KeepData)
	default:
		return r.target.Purge(ctx, move.Identity)
	}
}
