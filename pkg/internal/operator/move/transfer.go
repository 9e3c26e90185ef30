package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
)

func (p *pass) copy(ctx context.Context) error {
	if err := p.reach(ctx); err != nil {
		return err
	}
	return p.copyPaused(ctx)
}

// freeze pauses what moves, and records any object that came meanwhile, so that a rollback finds its copy.
func (p *pass) freeze(ctx context.Context) (planes []api.NacelleControlPlane, err error) {
	status := &p.move.Status
	for {
		if err := p.setPaused(ctx, p.Source, status.Objects, true); err != nil {
			return nil, fmt.Errorf("pausing %w", err)
		}
		if planes, err = p.planes(ctx); err != nil {
			return nil, err
		}
		objects, err := p.list(ctx, planes)
		if err != nil || slices.Equal(objects, status.Objects) {
			return planes, err
		}
		gone := missingFrom(objects, status.Objects)
		if err := errors.Join(p.discardCopies(ctx, gone), p.setPaused(ctx, p.Source, gone, false)); err != nil {
			return nil, err
		}
		status.Objects = objects
		if err := p.save(ctx); err != nil {
			return nil, err
		}
	}
}

func (p *pass) copyPaused(ctx context.Context) error {
	planes, err := p.freeze(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(planes, func(plane api.NacelleControlPlane) bool { return plane.Spec.Type == api.Host }); i >= 0 {
		return hopeless{checkPlanes(planes[i:])}
	}
	if err := errors.Join(p.awaitPausedHosts(ctx), p.copyNamespace(ctx)); err != nil {
		return err
	}
	plan := p.planRehosting(ctx, planes)
	if plan.source != nil {
		if err := p.admitTarget(ctx, plan.source.KubeconfigSecret.Name); err != nil {
			return err
		}
	}
	_, err = p.runClusterctl(ctx, planes, p.target, func(object *unstructured.Unstructured) error {
		annotate(object, copiedByAnnotation, string(p.move.UID))
		return plan.apply(object)
	})
	return err
}

// copyNamespace keeps its Pod Security level, which bounds what a control plane's spec can do.
func (p *pass) copyNamespace(ctx context.Context) error {
	var own corev1.Namespace
	if err := p.Source.Get(ctx, client.ObjectKey{Name: p.move.Namespace}, &own); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(p.target.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: own.Name, Labels: access.PodSecurityLabels(&own)}}))
}

// verify copies once more if there is a difference, as a controller may have finished its work after the pause.
func (p *pass) verify(ctx context.Context) error {
	if err := p.reach(ctx); err != nil {
		return err
	}
	err := p.compare(ctx)
	if err != nil {
		if err = p.copyPaused(ctx); err == nil {
			err = p.compare(ctx)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(p.awaitControllers(ctx), p.keepKubeconfig(ctx))
}

func (p *pass) compare(ctx context.Context) error {
	planes, err := p.freeze(ctx)
	if err != nil {
		return err
	}
	plan := p.planRehosting(ctx, planes)
	for _, name := range p.move.Status.Objects {
		original, sourceErr := p.read(ctx, p.Source, name)
		copied, targetErr := p.read(ctx, p.target, name)
		if err := errors.Join(sourceErr, targetErr); err != nil {
			return err
		}
		if original == nil || copied == nil || !p.isCopy(copied) || copied.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%s is missing on one side", describe(name))
		}
		if original.GetDeletionTimestamp() != nil {
			return hopeless{fmt.Errorf("%s was deleted during the move", describe(name))}
		}
		if err := plan.apply(original); err != nil {
			return err
		}
		if len(original.GetOwnerReferences()) > 0 && len(copied.GetOwnerReferences()) == 0 {
			return fmt.Errorf("the copy of %s has lost its owners", describe(name))
		}
		labels, annotations := original.GetLabels(), original.GetAnnotations()
		delete(annotations, copiedByAnnotation)
		delete(original.Object, "metadata")
		delete(original.Object, "status")
		original.SetLabels(labels)
		original.SetAnnotations(annotations)
		// The target's providers may be newer, and add defaults.
		if !equality.Semantic.DeepDerivative(original.Object, copied.Object) {
			return fmt.Errorf("the copy of %s differs from the original", describe(name))
		}
	}
	return nil
}

// deleteOriginals leaves the owners for last, so that whatever remains stays paused.
func (p *pass) deleteOriginals(ctx context.Context) error {
	if err := p.reach(ctx); err != nil {
		return err
	}
	objects := p.move.Status.Objects
	for _, name := range objects { // the operator may have been down since they were verified
		if copied, err := p.read(ctx, p.target, name); copied == nil || !p.isCopy(copied) {
			return cmp.Or(err, fmt.Errorf("the copy of %s is gone from the target, so no more originals are deleted", describe(name)))
		}
	}
	for _, name := range slices.Backward(missingFrom(staying(objects), objects)) {
		if err := discard(ctx, p.Source, objectNamed(p.move.Namespace, name)); err != nil {
			return err
		}
	}
	return p.setPaused(ctx, p.Source, staying(objects), false)
}

func (p *pass) unpauseCopies(ctx context.Context) error {
	if err := p.reach(ctx); err != nil {
		return err
	}
	if err := p.setPaused(ctx, p.target, p.move.Status.Objects, false); err != nil {
		return fmt.Errorf("unpausing %w", err)
	}
	return nil
}

// rollBack wakes the source whatever the target does. Copies that can't be deleted stay paused.
func (p *pass) rollBack(ctx context.Context) error {
	status := &p.move.Status
	if err := errors.Join(p.setPaused(ctx, p.Source, status.Objects, false), p.dismissTarget(ctx)); err != nil {
		return err
	}
	err := p.reach(ctx)
	if err == nil {
		kubeconfig := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.move.Namespace, Name: p.ownName("source")}}
		err = errors.Join(p.discardCopies(ctx, status.Objects), client.IgnoreNotFound(p.target.Delete(ctx, kubeconfig)))
	}
	if err != nil && p.outOfPatience() {
		status.Failure += "; paused copies may be left in the target"
		return nil
	}
	return err
}

func (p *pass) discardCopies(ctx context.Context, objects []api.MovedObject) error {
	for _, name := range slices.Backward(objects) {
		copied, err := p.read(ctx, p.target, name)
		if copied != nil && p.isCopy(copied) {
			err = discard(ctx, p.target, copied)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
