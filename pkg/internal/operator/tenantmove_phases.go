package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

// checkBothSides returns an error unless both hosting clusters can be reached, and the source still has its pods.
func (m tenantMove) checkBothSides() error {
	switch {
	case m.source.err != nil:
		return m.source.err
	case m.target.err != nil:
		return m.target.err
	case !m.source.Exists():
		return errors.New("the old pods' StatefulSet is gone")
	}
	return nil
}

// prepareTarget does the work of phase Preparing. It copies the identity to the target, and starts one pod there that waits
// for the data. Once that pod has a volume of the full size and answers, it returns the pod's address. Until then, it returns
// an error.
func (m tenantMove) prepareTarget(ctx context.Context, move placement.Move) (cluster.Endpoint, error) {
	id, err := m.checkReadyToPrepare(ctx, move)
	if err != nil {
		return cluster.Endpoint{}, err
	}
	request, err := tenantRequest(ctx, m.plane)
	if err != nil {
		return cluster.Endpoint{}, err
	}
	if err := m.target.StoreIdentity(ctx, *id, move.Epoch); err != nil {
		return cluster.Endpoint{}, err
	}
	sourceAddress := cmp.Or(m.plane.placement.Current.Address, m.source.Endpoint())
	request.Spec.Replicas, request.Spec.Hosted.ReuseData = new(int32(1)), true
	request.MoveOrder = moveproto.Order{ID: move.ID, Role: moveproto.Arrive, Peer: sourceAddress, Epoch: move.Epoch}
	if err := m.target.Apply(ctx, request); err != nil {
		return cluster.Endpoint{}, err
	}
	// A volume from an earlier stay may be smaller than the data has become.
	if err := m.target.CheckGrowth(); err != nil {
		return cluster.Endpoint{}, fmt.Errorf("waiting for the volume in the target cluster: %w", err)
	}

	address, err := m.target.MoveAddress(request.Spec.Move.Address, m.source.Endpoint())
	if err != nil {
		return cluster.Endpoint{}, err
	}
	if address.IsZero() {
		return cluster.Endpoint{}, errors.New("the new Service has no outside address yet")
	}
	state, err := m.askServer(ctx, m.target, address)
	pods := m.target.State(ctx)
	switch {
	case err != nil:
		return cluster.Endpoint{}, fmt.Errorf("waiting for the new pod: %w", errors.Join(pods.Problem, err))
	case !state.Order.Is(moveproto.Arrive, move.ID) || state.Serving || pods.RollingOut:
		return cluster.Endpoint{}, fmt.Errorf("waiting for the new pod to answer at %s", address)
	case m.hasTimedOut(move): // this step can take long; the next reconciliation starts the rollback
		return cluster.Endpoint{}, errors.New("the new pod became ready too late")
	}
	return address, nil
}

// checkReadyToPrepare returns the source's identity, or an error that says why the target can't be prepared now.
func (m tenantMove) checkReadyToPrepare(ctx context.Context, move placement.Move) (*identity.Identity, error) {
	if err := m.checkBothSides(); err != nil {
		return nil, err
	}
	id, err := m.source.Identity(ctx)
	switch {
	case err != nil:
		return nil, err
	case id == nil || id.ID != move.Identity || id.Recovery.Epoch >= move.Epoch:
		return nil, errors.New("the identity was deleted or restored during the move")
	case len(id.Rotations) > 0:
		return nil, errors.New("waiting for a rotation to end")
	case m.target.hasRegularPods():
		return nil, errors.New("a control plane of this name already runs in the target cluster")
	}
	// The source is scaled to one replica for the copy. A replica that is down can't leave etcd, so the remaining one would
	// lose its quorum.
	pods := m.source.State(ctx)
	if pods.Problem != nil {
		return nil, fmt.Errorf("waiting for the old pods: %w", pods.Problem)
	}
	if pods.RollingOut || pods.Replicas != m.source.Replicas() {
		return nil, errors.New("waiting for the old pods: some are being replaced")
	}
	if err := m.checkSpec(ctx, id); err != nil { // the spec may have been edited since the move began
		return nil, err
	}
	return id, nil
}

// orderLeave does the work of phase Copying. It scales the source to one replica, and lets it hand its data to the target.
func (m tenantMove) orderLeave(ctx context.Context, move placement.Move) error {
	if err := m.checkBothSides(); err != nil {
		return err
	}
	return m.source.SetOrder(ctx, moveproto.Order{ID: move.ID, Role: moveproto.Leave, Peer: move.To.Address}, new(int32(1)))
}

// cleanUpSource does the work of phase Finishing, and returns the hooks with the objects that are left.
// Once the move has timed out, it ignores errors, because the source cluster may stay out of reach.
func (m tenantMove) cleanUpSource(ctx context.Context, move placement.Move, created inventory) ([]api.HookStatus, error) {
	hooks, err := m.leaveOnlyForwarder(ctx, move, created)
	if err != nil && !m.hasTimedOut(move) {
		return hooks, fmt.Errorf("the new pod serves; cleaning up the old hosting cluster: %w", err)
	}
	return hooks, nil
}

// leaveOnlyForwarder marks the source's pod as a forwarder, and removes the hooks' objects and the copy of the kubeconfig
// from the source cluster.
func (m tenantMove) leaveOnlyForwarder(ctx context.Context, move placement.Move, created inventory) ([]api.HookStatus, error) {
	if m.source.err != nil {
		return created.hooks, m.source.err
	}
	orderErr := m.source.SetOrder(ctx, moveproto.Order{ID: move.ID, Role: moveproto.Left, Peer: move.To.Address}, new(int32(1)))
	hooks, hooksErr := removeHookObjects(ctx, m.source.cluster, api.TargetHosting, created.hooks)
	if err := errors.Join(orderErr, hooksErr); err != nil {
		return hooks, err
	}
	if m.source.cluster == m.cached.local || created.kubeconfigSecret == "" { // there is no copy, only the original
		return hooks, nil
	}
	return hooks, removeSecret(ctx, m.source.cluster, m.source.namespace, created.kubeconfigSecret)
}

// orderStay does the work of phase Cancelling. It withdraws the order to leave, and returns the reply of the source's server.
// It returns an error until there is a reply.
func (m tenantMove) orderStay(ctx context.Context, move placement.Move) (placement.SourceReply, error) {
	if m.source.err != nil {
		return placement.NoReply, m.source.err
	}
	const unknown = "can't ask the source whether it has committed the move: %w"
	if err := m.source.SetOrder(ctx, moveproto.Order{ID: move.ID, Role: moveproto.Stay}, &move.Replicas); err != nil {
		return placement.NoReply, fmt.Errorf(unknown, err)
	}
	state, err := m.askServer(ctx, m.source, m.plane.placement.Current.Address)
	switch {
	case err != nil:
		return placement.NoReply, fmt.Errorf(unknown, err)
	case state.LeftBy == move.ID:
		return placement.Committed, nil
	case state.Serving && state.Order.Is(moveproto.Arrive, move.ID): // the endpoint's DNS name already points to the target
		return placement.Committed, nil
	case state.Order.Is(moveproto.Stay, move.ID):
		return placement.Stays, nil
	}
	return placement.NoReply, errors.New("the old pod has not seen the order to stay yet")
}

// cleanUpTarget does the work of phase CleaningUp. It gives the source its replicas back, and removes what the move created
// in the target cluster. After cleanupTimeout, it ignores errors from the target.
func (m tenantMove) cleanUpTarget(ctx context.Context, move placement.Move) error {
	if m.source.err != nil {
		return m.source.err
	}
	if err := m.source.SetOrder(ctx, moveproto.Order{}, &move.Replicas); err != nil {
		return err
	}
	err := m.removeFromTarget(ctx, move)
	if time.Since(move.Rollback.At) >= cleanupTimeout {
		return nil
	}
	return err
}

// removeFromTarget removes only what this move has created. It keeps the pods and the data that were there before.
func (m tenantMove) removeFromTarget(ctx context.Context, move placement.Move) error {
	switch {
	case m.target.err != nil:
		return m.target.err
	case m.target.Exists() && m.target.Order().ID != move.ID:
		return nil
	case move.FoundPods:
		return m.target.SetOrder(ctx, moveproto.Order{ID: move.ID, Role: moveproto.Left}, nil)
	case move.FoundData:
		return m.target.Remove(ctx, api.KeepData)
	default:
		return m.target.Purge(ctx, move.Identity)
	}
}

// askServer returns the state of the move as the server on one side reports it. A zero address means the endpoint.
func (m tenantMove) askServer(ctx context.Context, side moveSide, address cluster.Endpoint) (moveproto.State, error) {
	if side.err != nil {
		return moveproto.State{}, side.err
	}
	// Both sides have the same identity and the same endpoint, so the admin credential of either one works for both.
	var access access
	var err error
	if m.source.hasPods() {
		access, err = m.connect(ctx, m.source.site)
	} else if m.target.hasPods() {
		access, err = m.connect(ctx, m.target.site)
	}
	if err != nil {
		return moveproto.State{}, err
	}
	if !m.cached.tenantAPI.isConnected() {
		return moveproto.State{}, errors.New("there is no credential for the API")
	}
	config, err := rest.TLSConfigFor(m.cached.tenantAPI.Config)
	if err != nil {
		return moveproto.State{}, err
	}
	config.ServerName = access.endpoint.Host
	peer := moveproto.Peer{Address: m.addressToDial(side.site, cmp.Or(address, access.endpoint)), TLS: config}
	return peer.State(ctx)
}
