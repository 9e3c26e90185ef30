package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/hook"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

func hookPart(name string) owned.Part { return owned.Part("hook-" + name) }

func names(uses []api.HookUse, name string) bool {
	return slices.ContainsFunc(uses, func(use api.HookUse) bool { return use.Name == name })
}

func (p *pass) hookStatus(name string) api.HookStatus {
	if i := slices.IndexFunc(p.plane.Status.Hooks, func(status api.HookStatus) bool { return status.Name == name }); i >= 0 {
		return p.plane.Status.Hooks[i]
	}
	return api.HookStatus{Name: name, Message: "it hasn't been applied yet"}
}

// keepHooks applies those that the spec names, and removes the objects of those that it no longer does. One that fails holds up no other.
func (p *pass) keepHooks(ctx context.Context) {
	var statuses []api.HookStatus
	var first error
	note := func(status api.HookStatus, err error) {
		if status.Ready, status.Message = err == nil, ""; err != nil {
			status.Message = problem.Message(err)
			first = cmp.Or(first, fmt.Errorf("hook %s: %w", status.Name, err))
		}
		statuses = append(statuses, status)
	}
	for _, status := range p.plane.Status.Hooks {
		if !names(p.plane.Spec.Hooks, status.Name) {
			if err := p.pruneHook(ctx, &status, func(api.HookObject) bool { return false }); err != nil {
				note(status, err)
			}
		}
	}
	for _, use := range p.plane.Spec.Hooks {
		status := p.hookStatus(use.Name)
		err := p.applyHook(ctx, use, &status)
		note(status, err)
	}
	if p.plane.Status.Hooks = statuses; len(statuses) > 0 {
		p.report(api.HooksReady, first)
	} else {
		meta.RemoveStatusCondition(&p.plane.Status.Conditions, api.HooksReady)
	}
}

// applyHook leaves the objects of a hook that is missing or broken: a slip must not take a tenant's network away.
func (p *pass) applyHook(ctx context.Context, use api.HookUse, status *api.HookStatus) error {
	var source api.NacelleHook
	if err := p.cache.Get(ctx, client.ObjectKey{Name: use.Name}, &source); apierrors.IsNotFound(err) {
		return problem.New("HookMissing", "there is no such NacelleHook")
	} else if err != nil {
		return err
	}
	if !hook.Allows(source.Spec, p.plane.Namespace) {
		return errors.Join(problem.New("HookNotAllowed", "its allowedNamespaces lack %s", p.plane.Namespace),
			p.pruneHook(ctx, status, func(api.HookObject) bool { return false }))
	}
	facts := hook.Facts{Name: p.plane.Name, Namespace: p.plane.Status.ControllerNamespace, KubeconfigSecret: p.kubeconfigSecret()}
	objects, err := hook.Render(source.Spec, facts, use.Variables)
	if err != nil {
		return problem.New("HookInvalid", "%w", err)
	}

	var wanted []api.HookObject
	var unready error
	for _, object := range objects {
		if err := p.applyHookObject(ctx, use.Name, object); err != nil {
			return problem.New("HookFailed", "%w", err)
		}
		ref := owned.RefTo(object)
		made := api.HookObject{Target: object.Target, Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		if wanted = append(wanted, made); !slices.Contains(status.Objects, made) {
			status.Objects = append(slices.Clip(status.Objects), made)
		}
		if unready == nil {
			unready = p.hookObjectReady(ctx, object)
		}
	}
	return cmp.Or(p.pruneHook(ctx, status, func(object api.HookObject) bool { return slices.Contains(wanted, object) }), unready)
}

// target returns a cluster, and the namespace of objects that name none.
func (p *pass) target(target api.Target) (*owned.Objects, string) {
	if target == api.TargetTenant {
		return p.served.objects, metav1.NamespaceDefault
	}
	return p.hosting, p.plane.Status.ControllerNamespace
}

func (p *pass) applyHookObject(ctx context.Context, name string, object hook.Object) error {
	cluster, namespace := p.target(object.Target)
	namespaced, err := cluster.IsObjectNamespaced(object.Unstructured)
	if err != nil {
		return fmt.Errorf("%s: %w", owned.RefTo(object), err)
	}
	if object.SetNamespace(cmp.Or(object.GetNamespace(), namespace)); !namespaced {
		object.SetNamespace("")
	}
	// A move deletes the control plane without its finalizer, and the target starts the same controllers.
	if p.plane.Spec.Type == api.External && object.Target == api.TargetHosting && object.GetNamespace() == p.plane.Namespace {
		object.SetOwnerReferences(append(object.GetOwnerReferences(), metav1.OwnerReference{
			APIVersion: api.GroupVersion.String(), Kind: api.ControlPlaneKind, Name: p.plane.Name, UID: p.plane.UID,
		}))
	}
	return cluster.Ensure(ctx, hookPart(name), object.Unstructured)
}

func (p *pass) hookObjectReady(ctx context.Context, object hook.Object) error {
	ref := owned.RefTo(object)
	if !hook.HasReadiness(ref.GroupKind) {
		return nil
	}
	var live unstructured.Unstructured
	live.SetGroupVersionKind(object.GroupVersionKind())
	cluster, _ := p.target(object.Target)
	err := cluster.Get(ctx, client.ObjectKeyFromObject(object), &live)
	if err == nil {
		err = hook.Ready(&live)
	}
	if err != nil {
		return problem.New("HookNotReady", "%s: %w", ref, err)
	}
	return nil
}

// pruneHook removes objects in the reverse order of their making.
func (p *pass) pruneHook(ctx context.Context, status *api.HookStatus, keep func(api.HookObject) bool) error {
	for i, object := range slices.Backward(status.Objects) {
		if keep(object) {
			continue
		}
		cluster, _ := p.target(object.Target)
		ref := owned.Ref{GroupKind: schema.GroupKind{Group: object.Group, Kind: object.Kind}, Namespace: object.Namespace, Name: object.Name}
		if err := cluster.Remove(ctx, hookPart(status.Name), ref); err != nil {
			return err
		}
		status.Objects = slices.Concat(status.Objects[:i], status.Objects[i+1:])
	}
	return nil
}

// withdrawHooks takes back what was made with the operator's rights for a namespace that is no
// longer allowed. Neither a pause nor an API that doesn't answer holds that up.
func (p *pass) withdrawHooks(ctx context.Context) {
	for i := range p.plane.Status.Hooks {
		status := &p.plane.Status.Hooks[i]
		if p.placement.Current.Hosting != nil { // it has none here, unless the record was edited
			status = status.DeepCopy()
		}
		var source api.NacelleHook
		if p.cache.Get(ctx, client.ObjectKey{Name: status.Name}, &source) == nil && !hook.Allows(source.Spec, p.plane.Namespace) {
			// Each pass tries again, and keepHooks reports a failure.
			_ = p.pruneHook(ctx, status, func(object api.HookObject) bool { return object.Target != api.TargetHosting })
		}
	}
}

// removeHooks removes every hook's objects from one cluster.
func (p *pass) removeHooks(ctx context.Context, from api.Target) error {
	var problems []error
	for i := range p.plane.Status.Hooks {
		problems = append(problems, p.pruneHook(ctx, &p.plane.Status.Hooks[i], func(object api.HookObject) bool { return object.Target != from }))
	}
	return errors.Join(problems...)
}

// awaitedHooks says which of those that readiness waits for isn't ready.
func (p *pass) awaitedHooks() error {
	for _, use := range p.plane.Spec.Hooks {
		if status := p.hookStatus(use.Name); use.Wait && !status.Ready {
			return problem.New("WaitingForHook", "hook %s: %s", use.Name, status.Message)
		}
	}
	return nil
}
