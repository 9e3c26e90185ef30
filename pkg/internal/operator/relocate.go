package operator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

// relocation is one look at a control plane whose pods aren't where its spec says.
type relocation struct {
	hosted
	// Each side can be used unless it has an error.
	source, target       site
	sourceErr, targetErr error
}

// relocate takes the next step of a move. It returns nil only when the pods are where the spec says.
func (h hosted) relocate(ctx context.Context) error {
	if h.placement.Settled(h.plane.Spec) {
		return nil
	}
	// An outdated record would give orders that were taken back.
	var latest api.NacelleControlPlane
	if err := h.live.Get(ctx, client.ObjectKey(h.owner), &latest); err != nil || latest.ResourceVersion != h.stored.ResourceVersion {
		return cmp.Or(err, moving("the object has just changed"))
	}
	record, to := &h.placement, h.plane.Spec.Hosting
	if record.Move != nil {
		to = record.Move.To.Hosting
	} else if undo := record.RolledBack; undo != nil && undo.Generation == h.plane.Generation {
		return problem.New("RolledBack", "the move was rolled back, as %s; change the spec to try again, or set hosting back", undo.Why)
	} else {
		h.arriving = tenant.Memory{}
	}
	r := &relocation{hosted: h}
	r.source, r.sourceErr = h.locate(ctx)
	r.target, r.targetErr = h.visit(ctx, to, &h.destination, &h.arriving)
	if record.Move == nil {
		return r.begin(ctx)
	}
	return r.advance(ctx)
}

func moving(format string, args ...any) error { return problem.New("Moving", format, args...) }

func refusal(format string, args ...any) error { return problem.New("MoveRefused", format, args...) }

// savePlacement must succeed before anything is done that the record has to know of.
func (h hosted) savePlacement(ctx context.Context) error {
	err := h.edit(ctx, h.placement.Put)
	if err != nil {
		h.placement, _ = placement.Of(h.stored) // it was read before
	}
	return err
}

// settleAt is for a change of hosting that moves no data.
func (r *relocation) settleAt(ctx context.Context, place placement.Place) error {
	r.placement.Current, r.placement.RolledBack, r.pods = place, nil, tenant.Memory{}
	return r.savePlacement(ctx)
}

func (r *relocation) begin(ctx context.Context) error {
	to := placement.Place{Hosting: r.plane.Spec.Hosting.DeepCopy()}
	switch {
	case r.targetErr == nil && r.target.Exists() && r.target.Order().ID == "":
		if r.sourceErr == nil && r.source.Exists() && r.source.UID() != r.target.UID() {
			return refusal("a control plane of this name already runs in namespace %s there", r.target.namespace)
		}
		to.Address = r.placement.Current.Address // another kubeconfig for the same place
		return r.settleAt(ctx, to)
	case !r.founded():
		return r.startOver(ctx, to)
	case r.sourceErr != nil || r.targetErr != nil:
		return cmp.Or(r.sourceErr, r.targetErr)
	}
	id, err := r.source.Identity(ctx)
	if err != nil {
		return err
	} else if id == nil || !r.source.Exists() || r.source.Replicas() == 0 {
		return refusal("only a control plane that runs can move; set hosting back, and start it")
	}
	if err := cmp.Or(r.checkNotItself(ctx), r.checkSpec(ctx, id)); err != nil {
		return err
	}
	earlier, err := r.target.CheckRoomFor(ctx, id)
	if err != nil {
		return err
	}
	// A record that was lost must not give this move a number whose forwarder is to be removed.
	r.placement.Moves = max(r.placement.Moves, r.plane.Spec.Move.StopForwarding)
	r.placement.Move = &placement.Move{
		ID: rand.Text(), To: to, Began: time.Now().UTC().Truncate(time.Second), Generation: r.plane.Generation,
		Replicas: r.source.Replicas(), Identity: id.ID, Epoch: max(id.Recovery.Epoch, cmp.Or(earlier, id).Recovery.Epoch) + 1,
		FoundPods: r.target.Exists(), FoundData: earlier != nil,
	}
	return cmp.Or(r.savePlacement(ctx), moving("preparing the new pod"))
}

// startOver lets a mistake be mended in a control plane that has never run.
func (r *relocation) startOver(ctx context.Context, to placement.Place) error {
	if r.sourceErr != nil && r.plane.Status.ControllerNamespace != "" {
		return r.sourceErr
	} else if r.sourceErr == nil {
		id, err := r.source.Identity(ctx)
		if err == nil && id != nil && id.Founded {
			err = refusal("the control plane has data, but the operator has never reached its API; set hosting back, and mend that")
		}
		if err == nil {
			err = r.source.Remove(ctx, api.KeepData)
		}
		if err != nil {
			return err
		}
	}
	r.plane.Status.ControllerNamespace = ""
	return r.settleAt(ctx, to)
}

// checkNotItself looks for the very same object through both credentials. Clusters may share a CA, or an address.
func (r *relocation) checkNotItself(ctx context.Context) error {
	if err := r.connect(ctx, r.source); err != nil || r.served.Connection == nil {
		return cmp.Or(err, refusal("the control plane has published no kubeconfig"))
	}
	var there, inside corev1.ConfigMap
	key := client.ObjectKey{Namespace: r.target.namespace, Name: access.RootCAName}
	if err := r.target.cluster.Get(ctx, key, &there); err != nil {
		return refusal("looking at namespace %s there: %w", key.Namespace, err)
	}
	if err := r.served.objects.Get(ctx, key, &inside); client.IgnoreNotFound(err) != nil {
		return refusal("the control plane must answer in order to move: %w", err)
	}
	if inside.UID == there.UID {
		return refusal("a control plane can't be hosted in the cluster that it serves: once it stopped, nothing could restart it")
	}
	return nil
}

// checkSpec refuses what would make the new pod another control plane than the old one.
func (r *relocation) checkSpec(ctx context.Context, id *identity.Identity) error {
	request, err := r.request(ctx)
	if err != nil {
		return err
	}
	spec, present := request.Spec, r.source.Endpoint()
	endpoint, endpointErr := r.target.EndpointFor(request)
	address, addressErr := r.target.Address(spec.Move.Address, present)
	switch restore := spec.Hosted.Restore.From; {
	case present.Host == r.source.ServiceName().Host:
		return refusal("the endpoint %s exists only in the hosting cluster; set hosting back, and give the control plane an outside one first", present)
	case endpoint != present:
		return refusal("workers know the endpoint %s, which a move must keep; set hosted.endpoint to that", present)
	case endpointErr != nil || addressErr != nil:
		return errors.Join(endpointErr, addressErr)
	case r.target.CheckStorage(spec.Hosted.Storage) != nil:
		return refusal("the forwarder there has other storage; set hosted.storage as it was there, or remove it by move.stopForwarding first")
	case spec.Move.Address == "" && spec.Hosted.Service.Type != corev1.ServiceTypeLoadBalancer:
		return refusal("set move.address to where the API's Service will be reached in the new hosting cluster")
	case spec.Move.Address != "" && address == r.placement.Current.Address:
		return refusal("move.address is still %s, where the pods are now; set it to that of the new hosting cluster", address)
	case spec.Version != r.source.Version():
		return refusal("a move can't also change the version from %s", r.source.Version())
	case restore != "" && !slices.Contains(id.RestoredFrom, restore):
		return refusal("a move can't also restore a backup")
	}
	return nil
}
