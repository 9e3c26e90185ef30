package operator

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// moveRefused returns the error that reports why a move can't start.
func moveRefused(format string, args ...any) error {
	return condition.New(api.ReasonMoveRefused, format, args...)
}

// begin handles a change of spec.hosting. It starts a move if there is data to move, and otherwise only records the new place.
func (m tenantMove) begin(ctx context.Context, created inventory) (inventory, error) {
	to := placement.Place{Hosting: m.plane.Spec.Hosting.DeepCopy()}
	switch {
	case m.target.err == nil && m.target.hasRegularPods():
		if m.source.hasPods() && m.source.UID() != m.target.UID() {
			return created, moveRefused("a control plane of this name already runs in namespace %s of the target cluster",
				m.target.namespace)
		}
		to.Address = m.plane.placement.Current.Address // the spec names the same place, with another kubeconfig
		return created, m.setCurrentPlace(ctx, to)
	case !m.plane.wasInitialized():
		if err := m.removeUninitializedSource(ctx, created); err != nil {
			return created, err
		}
		created.controllerNamespace = ""
		return created, m.setCurrentPlace(ctx, to)
	}

	move, err := m.newMove(ctx, to)
	if err != nil {
		return created, err
	}
	record := m.plane.placement
	record.Move = &move
	// If the record was lost, the count has restarted. This move must not get a number that stopForwarding already covers.
	record.Moves = max(record.Moves, m.plane.Spec.Move.StopForwarding)
	if err := m.plane.savePlacement(ctx, record); err != nil {
		return created, err
	}
	return created, moving("preparing the new pod")
}

// setCurrentPlace records a change of hosting that moves no data.
func (m tenantMove) setCurrentPlace(ctx context.Context, place placement.Place) error {
	m.cached.current.tenant = tenant.Cache{}
	record := m.plane.placement
	record.Current, record.RolledBack = place, nil
	return m.plane.savePlacement(ctx, record)
}

// removeUninitializedSource removes the pods of a control plane that has never served, so that it can start again in the new
// place. That lets a user correct a wrong spec.hosting.
func (m tenantMove) removeUninitializedSource(ctx context.Context, created inventory) error {
	if m.source.err != nil {
		if created.controllerNamespace == "" { // the operator has never reached the source, so it has created nothing there
			return nil
		}
		return m.source.err
	}
	id, err := m.source.Identity(ctx)
	if err != nil {
		return err
	}
	if id != nil && id.Initialized {
		return moveRefused("the control plane has data, but the operator has never reached its API; set hosting back, and fix that first")
	}
	return m.source.Remove(ctx, api.KeepData)
}

// newMove checks that the control plane can move, and returns the move in its first phase.
func (m tenantMove) newMove(ctx context.Context, to placement.Place) (placement.Move, error) {
	if m.source.err != nil {
		return placement.Move{}, m.source.err
	}
	if m.target.err != nil {
		return placement.Move{}, m.target.err
	}
	id, err := m.source.Identity(ctx)
	if err != nil {
		return placement.Move{}, err
	}
	if id == nil || !m.source.Exists() || m.source.Replicas() == 0 {
		return placement.Move{}, moveRefused("only a running control plane can move; set hosting back, and start it")
	}
	if err := m.checkNotSelfHosted(ctx); err != nil {
		return placement.Move{}, err
	}
	if err := m.checkSpec(ctx, id); err != nil {
		return placement.Move{}, err
	}
	earlier, err := m.target.EarlierIdentity(ctx, id)
	if err != nil {
		return placement.Move{}, err
	}
	epoch := id.Recovery.Epoch
	if earlier != nil {
		epoch = max(epoch, earlier.Recovery.Epoch)
	}
	return placement.Move{
		Phase:      placement.Preparing,
		ID:         rand.Text(),
		To:         to,
		Began:      time.Now().UTC().Truncate(time.Second),
		Generation: m.plane.Generation,
		Replicas:   m.source.Replicas(),
		Identity:   id.ID,
		Epoch:      epoch + 1,
		FoundPods:  m.target.Exists(),
		FoundData:  earlier != nil,
	}, nil
}

// checkNotSelfHosted refuses a move into the cluster that the control plane itself serves. It compares the UID of one object
// as both credentials see it, because different clusters can have the same CA or the same address.
func (m tenantMove) checkNotSelfHosted(ctx context.Context) error {
	if _, err := m.connect(ctx, m.source.site); err != nil {
		return err
	}
	if !m.cached.tenantAPI.isConnected() {
		return moveRefused("the control plane has published no kubeconfig")
	}
	var inTarget, inTenant corev1.ConfigMap
	key := client.ObjectKey{Namespace: m.target.namespace, Name: remote.RootCAName}
	if err := m.target.cluster.Get(ctx, key, &inTarget); err != nil {
		return moveRefused("reading from namespace %s of the target cluster: %w", key.Namespace, err)
	}
	if err := m.cached.tenantAPI.objects.Get(ctx, key, &inTenant); client.IgnoreNotFound(err) != nil {
		return moveRefused("the control plane must answer in order to move: %w", err)
	}
	if inTenant.UID == inTarget.UID {
		return moveRefused("a control plane can't be hosted in the cluster that it serves: once it stopped, nothing could restart it")
	}
	return nil
}

// checkSpec refuses a spec with which the new pod could not be reached, or would not be the same control plane as the old one.
func (m tenantMove) checkSpec(ctx context.Context, id *identity.Identity) error {
	request, err := tenantRequest(ctx, m.plane)
	if err != nil {
		return err
	}
	spec, current := request.Spec, m.source.Endpoint()
	endpoint, endpointErr := m.target.EndpointFor(request)
	address, addressErr := m.target.MoveAddress(spec.Move.Address, current)
	storageErr := m.target.CheckStorage(ctx, spec.Hosted.Storage)
	restore := spec.Hosted.Restore.From
	switch {
	case current.Host == m.source.ServiceName().Host:
		return moveRefused("the endpoint %s exists only in the hosting cluster; "+
			"set hosting back, and give the control plane an outside one first", current)
	case endpoint != current:
		return moveRefused("workers use the endpoint %s, which a move must keep; set hosted.endpoint to that", current)
	case endpointErr != nil || addressErr != nil:
		return errors.Join(endpointErr, addressErr)
	case errors.Is(storageErr, tenant.ErrStorageFixed) && !m.target.Exists():
		return moveRefused("the volumes that the control plane left in the target cluster have grown beyond hosted.storage.size; " +
			"raise that, or delete them")
	case errors.Is(storageErr, tenant.ErrStorageFixed):
		return moveRefused("the forwarder in the target cluster has other storage; " +
			"set hosted.storage as it was there, or remove the forwarder with move.stopForwarding first")
	case storageErr != nil:
		return storageErr
	case spec.Move.Address == "" && spec.Hosted.Service.Type != corev1.ServiceTypeLoadBalancer:
		return moveRefused("set move.address to where the API's Service will be reached in the new hosting cluster")
	case spec.Move.Address != "" && address == m.plane.placement.Current.Address:
		return moveRefused("move.address is still %s, where the pods are now; set it to that of the new hosting cluster", address)
	case spec.Version != m.source.Version():
		return moveRefused("a move can't also change the version from %s", m.source.Version())
	case m.source.Upgrade().InFirstStep(spec.Version) || m.source.Upgrade().Served > cluster.MinorOf(m.plane.Status.Version):
		return moveRefused("the upgrade to %s has not finished; set hosting back until it has", spec.Version)
	case spec.Hosted.KubernetesVersion != "" && spec.Hosted.KubernetesVersion != id.KubernetesVersion.String():
		return moveRefused("a move can't also change hosted.kubernetesVersion")
	case restore != "" && !slices.Contains(id.RestoredFrom, restore):
		return moveRefused("a move can't also restore a backup")
	}
	if err := m.target.CheckManifests(ctx, spec.Hosted); err != nil {
		return moveRefused("in the target cluster: %w", err)
	}
	return nil
}
