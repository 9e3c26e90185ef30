package operator

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/hook"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/managementmove"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// workers is the number of control planes that can be reconciled at once. It is high because a reconciliation mostly waits,
// and many clusters that don't answer must not delay the others.
const workers = 512

// watchedKinds lists the kinds that the operator watches in its own cluster, so that it repairs a changed object at once. It
// repairs other kinds, and objects in other clusters, at the next probe.
var watchedKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Version: "v1", Kind: "Namespace"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "apps", Version: "v1", Kind: "StatefulSet"},
	{Group: "batch", Version: "v1", Kind: "CronJob"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	bindingKind,
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object
}

// cacheOptions returns informer options that keep memory use low in a large cluster. Of the watchedKinds, only the
// operator's own objects are cached, and only their metadata.
func (c *Config) cacheOptions() cache.Options {
	options := cache.Options{
		ReaderFailOnMissingInformer: true,
		DefaultTransform:            cache.TransformStripManagedFields(),
		ByObject:                    map[client.Object]cache.ByObject{},
	}
	if c.namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{c.namespace: {}}
	}
	hasNameLabel, _ := labels.NewRequirement(remote.NameLabel, selection.Exists, nil)
	for _, kind := range watchedKinds {
		options.ByObject[metadataOf(kind)] = cache.ByObject{Label: labels.NewSelector().Add(*hasNameLabel), Transform: dropUnusedMetadata}
	}
	return options
}

// dropUnusedMetadata removes the annotations, and the managed fields of other managers, before an object is cached.
func dropUnusedMetadata(cached any) (any, error) {
	if object, ok := cached.(*metav1.PartialObjectMetadata); ok {
		object.Annotations = nil
		object.ManagedFields = slices.DeleteFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager != applier.FieldManager
		})
	}
	return cached, nil
}

// watchControlPlanes adds the controller for NacelleControlPlanes to the manager.
func (o *operator) watchControlPlanes(mgr manager.Manager) error {
	// Ignore changes to the status, which the operator writes itself.
	edited := predicate.Or[client.Object](
		predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	watches := builder.ControllerManagedBy(mgr).
		For(&api.NacelleControlPlane{}, builder.WithPredicates(edited)).
		Watches(&api.NacelleHook{}, handler.EnqueueRequestsFromMapFunc(o.usersOfHook)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers})
	for _, kind := range watchedKinds {
		watches.WatchesMetadata(metadataOf(kind), handler.EnqueueRequestsFromMapFunc(ownerOf))
	}
	built, err := watches.Build(o)
	o.clusters = &clusterWatcher{cache: o.cache, discovery: o.typed.Discovery(), controller: built}
	return err
}

// watchManagementMoves adds the controller for NacelleMoves to the manager.
func (o *operator) watchManagementMoves(mgr manager.Manager) error {
	mover := &managementmove.Mover{
		Source: o.live, Allowed: o.moveGrants, ClusterctlConfig: o.clusterctlConfig, Interval: o.probeInterval,
		OwnPod: o.ownPod, Events: o.events,
		Operator: installation.Values{
			Image: o.image, TenantImages: o.images(), Verbosity: o.verbosity, AllowRollout: o.allowedRollouts(),
			ProbeInterval: fmt.Sprintf("%.0fs", o.probeInterval.Seconds()),
			TokenRenewal:  fmt.Sprintf("%.0fs", o.tokenRenewal.Seconds()),
		},
		OwnEndpoint: func(ctx context.Context) (cluster.Endpoint, error) { return o.endpoint(ctx, true) },
	}
	filters := builder.WithPredicates(predicate.GenerationChangedPredicate{}, predicate.NewPredicateFuncs(o.matchesWatchFilter))
	return builder.ControllerManagedBy(mgr).
		For(&api.NacelleMove{}, builder.OnlyMetadata, filters).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(mover)
}

func ownerOf(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey(remote.OwnerOf(object))}}
}

func (o *operator) usersOfHook(ctx context.Context, changed client.Object) (users []reconcile.Request) {
	var planes api.NacelleControlPlaneList
	// An error only causes a delay, because every control plane is reconciled again at its next probe.
	_ = o.cache.List(ctx, &planes, client.UnsafeDisableDeepCopy)
	for _, plane := range planes.Items {
		// The handler is called with the hook from before a change too, so this includes those that it no longer selects.
		selected, err := hook.Selects(changed.(*api.NacelleHook).Spec, &plane)
		if selected || err != nil || usesHook(plane.Spec.Hooks, changed.GetName()) {
			users = append(users, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&plane)})
		}
	}
	return users
}

func (c *Config) matchesWatchFilter(object client.Object) bool {
	return c.watchFilter == "" || object.GetLabels()[clusterv1.WatchLabel] == c.watchFilter
}
