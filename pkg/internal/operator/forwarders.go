package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

func (h hosted) noteForwarders() {
	h.plane.Status.Forwarders = nil
	for _, former := range h.placement.Former {
		hosting := cmp.Or(former.Hosting, &api.Hosting{})
		h.plane.Status.Forwarders = append(h.plane.Status.Forwarders, api.Forwarder{
			Move: former.Move, KubeconfigSecret: hosting.KubeconfigSecret.Name, Namespace: cmp.Or(hosting.Namespace, h.plane.Namespace),
		})
	}
}

// vacate removes the pods that a move has made or left in a place. Deleting its kubeconfig says that its cluster is gone.
func (h hosted) vacate(ctx context.Context, place placement.Place, policy api.DeletionPolicy) error {
	var connection remote
	defer connection.close()
	pods, err := h.visit(ctx, place.Hosting, &connection, &tenant.Memory{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case pods.Exists() && pods.Order().ID == "": // the control plane has come back, by another kubeconfig
		return nil
	}
	return pods.Remove(ctx, policy)
}

func (h hosted) stopForwarding(ctx context.Context) error {
	defer h.noteForwarders()
	for i, former := range slices.Backward(h.placement.Former) {
		if former.Move > h.plane.Spec.Move.StopForwarding {
			continue
		}
		if err := h.vacate(ctx, former.Place, api.KeepData); err != nil {
			return fmt.Errorf("removing the forwarder of move %d: %w", former.Move, err)
		}
		h.placement.Former = slices.Delete(h.placement.Former, i, i+1)
		if err := h.savePlacement(ctx); err != nil {
			return err
		}
	}
	return nil
}

// removeElsewhere is part of a deletion, which a former hosting cluster holds up only for a while.
func (h hosted) removeElsewhere(ctx context.Context) (err error) {
	for _, place := range h.placement.Places()[1:] {
		err = errors.Join(err, h.vacate(ctx, *place, h.plane.Spec.Hosted.DeletionPolicy))
	}
	if err != nil && h.outOfPatience() {
		return nil
	}
	return err
}
