package tenant

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// Apply makes the objects agree with the request. What it refuses leaves running pods as they are.
func (t *Tenant) Apply(ctx context.Context, request Request) error {
	endpoint, err := t.expose(&request)
	if err != nil {
		return err
	}
	next, made, err := t.plan(request.Spec, endpoint, time.Now())
	if err != nil {
		return err
	}
	if err := cmp.Or(t.checkNetwork(next), t.CheckStorage(request.Spec.Hosted.Storage)); err != nil {
		return err
	}
	if t.statefulSet == nil {
		if err := t.checkData(ctx, request.Spec.Hosted); err != nil {
			return err
		}
	}
	newPods := t.last == nil || !bytes.Equal(t.last.Pods.Template, next.Pods.Template)
	// A running tenant's Service must not change for pods that are refused. A new one's pod needs its account first.
	if newPods && t.last != nil {
		if err := t.checkPod(ctx, next); err != nil {
			return err
		}
	}
	if err := t.ensure(ctx, made.others...); err != nil {
		return err
	}
	if endpoint.IsZero() {
		return problem.New("WaitingForAddress", "Service %s has no outside address yet", t.release.Name)
	}
	if t.last == nil {
		if err := t.checkPod(ctx, next); err != nil {
			return err
		}
	}
	if request.Arrival.ID != "" {
		annotations := made.statefulSet.GetAnnotations()
		annotations[cluster.MoveAnnotation] = request.Arrival.String()
		made.statefulSet.SetAnnotations(annotations)
	}
	if err := t.ensure(ctx, made.config, made.statefulSet); err != nil {
		return err
	}
	if newPods || !bytes.Equal(t.last.Values, next.Values) {
		if err := t.read(ctx); err != nil {
			return err
		}
	}
	return t.prune(ctx, made)
}

func (t *Tenant) ensure(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := t.cluster.Ensure(ctx, part, object); errors.Is(err, owned.ErrForeign) {
			return problem.New("NameTaken", "%w", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// prune removes what earlier values made.
func (t *Tenant) prune(ctx context.Context, made objects) error {
	keep := []owned.Ref{owned.RefTo(made.statefulSet), owned.RefTo(made.config)}
	for _, object := range made.others {
		keep = append(keep, owned.RefTo(object))
	}
	if slices.Equal(keep, t.memory.prunedTo) {
		return nil
	}
	if err := t.cluster.Prune(ctx, part, t.release.Namespace, chartKinds, keep); err != nil {
		return err
	}
	t.memory.prunedTo = keep
	return nil
}
