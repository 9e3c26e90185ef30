package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// maxObjects keeps the status within what etcd stores.
const maxObjects = 5000

// listKind returns nothing for a kind that the cluster lacks.
func listKind(ctx context.Context, cluster client.Client, kind schema.GroupKind, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	mapping, err := cluster.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(kind.Kind + "List"))
	err = cluster.List(ctx, &list, options...)
	return list.Items, client.IgnoreNotFound(err)
}

// list finds what would move now. It keeps the order of an earlier list, as clusterctl's differs from run to run.
func (p *pass) list(ctx context.Context, planes []api.NacelleControlPlane) ([]api.MovedObject, error) {
	if err := p.checkClasses(ctx); err != nil {
		return nil, err
	}
	objects, err := p.runClusterctl(ctx, planes, nil, nil)
	known := p.move.Status.Objects
	switch {
	case err != nil:
		return nil, err
	case len(objects) > maxObjects:
		return nil, fmt.Errorf("the namespace has %d objects to move, and the limit is %d", len(objects), maxObjects)
	case len(objects) == len(known) && len(missingFrom(known, objects)) == 0 && len(missingFrom(staying(known), staying(objects))) == 0:
		return known, nil
	}
	return objects, nil
}

func (p *pass) dryRun(ctx context.Context) error {
	if _, err := p.checkSource(ctx); err != nil {
		return fmt.Errorf("a move would wait: %w", err)
	}
	p.move.Status.Message = fmt.Sprintf("%d objects would move; see status.objects", len(p.move.Status.Objects))
	return nil
}

// check is the last look before anything is paused.
func (p *pass) check(ctx context.Context) error {
	planes, err := p.checkSource(ctx)
	if err != nil {
		return err
	}
	if err := p.reach(ctx); err != nil {
		return err
	}
	if err := p.checkKinds(); err != nil {
		return err
	}
	if p.planRehosting(ctx, planes).source != nil {
		if err := p.checkSourceEndpoint(ctx); err != nil {
			return err
		}
	}
	for _, name := range p.move.Status.Objects {
		original, sourceErr := p.read(ctx, p.Source, name)
		existing, targetErr := p.read(ctx, p.target, name)
		switch {
		case sourceErr != nil || targetErr != nil:
			return errors.Join(sourceErr, targetErr)
		case original == nil || original.GetDeletionTimestamp() != nil:
			return fmt.Errorf("waiting for %s to be deleted", describe(name))
		case isPausable(name) && isPaused(original):
			return fmt.Errorf("%s is paused, and a move would unpause it", describe(name))
		case existing != nil && !p.mayReplace(existing, original):
			return fmt.Errorf("the target already has %s in namespace %s", describe(name), p.move.Namespace)
		}
	}
	return nil
}

// checkSource puts the objects in the status, and returns the control planes.
func (p *pass) checkSource(ctx context.Context) ([]api.NacelleControlPlane, error) {
	planes, err := p.planes(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := p.list(ctx, planes)
	if err != nil {
		return nil, err
	}
	if p.move.Status.Objects = objects; len(objects) == 0 {
		return nil, errors.New("the namespace has no Cluster and no control plane")
	}
	return planes, cmp.Or(checkPlanes(planes), p.checkWhole(ctx), p.checkMetal3(ctx), p.checkAlone(ctx))
}

func (p *pass) checkKinds() error {
	var missing []string
	for _, object := range p.move.Status.Objects {
		kind := kindOf(object)
		name := kind.Kind + " of " + object.APIVersion
		if slices.Contains(missing, name) {
			continue
		}
		if _, err := p.target.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			missing = append(missing, name)
		} else if err != nil {
			return err
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		return fmt.Errorf("the target lacks these kinds, whose providers must be installed there: %s", strings.Join(missing, ", "))
	}
	return nil
}

func (p *pass) checkClasses(ctx context.Context) error {
	clusters, err := listKind(ctx, p.Source, clusterKind, client.InNamespace(p.move.Namespace))
	for _, cluster := range clusters {
		if in, _, _ := unstructured.NestedString(cluster.Object, "spec", "topology", "classRef", "namespace"); in != "" && in != p.move.Namespace {
			return fmt.Errorf("the %s of Cluster %s is in namespace %s, which doesn't move", clusterv1.ClusterClassKind, cluster.GetName(), in)
		}
	}
	return err
}

func (p *pass) checkAlone(ctx context.Context) error {
	var moves api.NacelleMoveList
	err := p.Source.List(ctx, &moves, client.InNamespace(p.move.Namespace))
	for _, other := range moves.Items {
		if other.UID != p.move.UID && mustEnd(other.Status.Phase) {
			return fmt.Errorf("waiting for NacelleMove %s to end", other.Name)
		}
	}
	return err
}
