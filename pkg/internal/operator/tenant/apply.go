package tenant

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

// Apply creates, updates and prunes the tenant's objects to match the request. If it refuses the request, running pods stay
// as they are.
func (t *Tenant) Apply(ctx context.Context, request Request) error {
	endpoint, err := t.EndpointFor(request)
	if err != nil {
		return err
	}
	request.Spec.Hosted.Service = serviceFor(request, endpoint)
	request.initialSize, err = t.planStorage(ctx, request.Spec.Hosted.Storage)
	if err != nil {
		return err
	}
	next, rendered, err := t.planAttempt(request, endpoint, time.Now())
	if err != nil {
		return err
	}
	if err := t.checkNetwork(next, request.Spec.Hosted); err != nil {
		return err
	}
	if t.statefulSet == nil {
		if err := t.checkData(ctx, request.Spec.Hosted); err != nil {
			return err
		}
	}
	newPods := t.last == nil || !bytes.Equal(t.last.Pods.Template, next.Pods.Template)
	// Pods that are not replaced are not checked again, because their image may accept settings that this operator refuses.
	if newPods {
		if err := t.checkSettings(ctx, request.Spec, next); err != nil {
			return err
		}
	}
	// For a running tenant, check the pod before the Service changes. For a new tenant, that check comes further down,
	// because the pod needs its ServiceAccount first.
	if newPods && t.last != nil {
		if err := t.checkPod(ctx, next, request.Spec.Hosted); err != nil {
			return err
		}
	}
	rendered = rendered.withoutNeedlessVerification(request)
	if err := t.ensure(ctx, rendered.others...); err != nil {
		return err
	}
	if endpoint.IsZero() {
		return condition.New(api.ReasonWaitingForAddress, "Service %s has no outside address yet", t.release.Name)
	}
	if t.last == nil {
		if err := t.checkPod(ctx, next, request.Spec.Hosted); err != nil {
			return err
		}
	}
	if err := t.replaceUnboundStorage(ctx, request.Spec.Hosted, request.initialSize); err != nil {
		return err
	}
	// This comes before the sidecars learn of the new size, so that they don't send the same requests at the same time.
	if request.initialSize != "" {
		t.growthErr = t.growVolumes(ctx, request.Spec)
	}
	if request.MoveOrder.ID != "" {
		annotations := rendered.statefulSet.GetAnnotations()
		annotations[moveproto.Annotation] = request.MoveOrder.String()
		rendered.statefulSet.SetAnnotations(annotations)
	}
	if err := t.ensure(ctx, rendered.config, rendered.statefulSet); err != nil {
		return err
	}
	if newPods || !bytes.Equal(t.last.Values, next.Values) || t.last.Version != next.Version || t.last.Upgrade != next.Upgrade {
		if err := t.read(ctx); err != nil {
			return err
		}
	}
	t.verificationErr = t.applyVerification(ctx, rendered.verification)
	return t.prune(ctx, rendered)
}

func (t *Tenant) ensure(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		err := t.cluster.Ensure(ctx, tenantPart, object)
		if errors.Is(err, applier.ErrNotOwned) {
			return condition.New(api.ReasonNameTaken, "%w", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prune removes the objects that earlier values created, and that the chart no longer renders.
func (t *Tenant) prune(ctx context.Context, rendered chartObjects) error {
	keep := []applier.Ref{applier.RefTo(rendered.statefulSet), applier.RefTo(rendered.config)}
	for _, object := range rendered.others {
		keep = append(keep, applier.RefTo(object))
	}
	if rendered.verification != nil {
		keep = append(keep, applier.RefTo(rendered.verification))
	}
	if slices.Equal(keep, t.cache.prunedTo) {
		return nil
	}
	if err := t.cluster.Prune(ctx, tenantPart, t.release.Namespace, chartKinds, keep); err != nil {
		return err
	}
	t.cache.prunedTo = keep
	return nil
}
