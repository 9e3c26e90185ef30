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
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/move"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
)

// workers mostly wait, and there are enough for very many clusters that don't answer.
const workers = 512

// watchedKinds are repaired at once in the operator's own cluster. Others are at the next probe.
var watchedKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Version: "v1", Kind: "Namespace"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "apps", Version: "v1", Kind: "StatefulSet"},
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

// cacheOptions keep memory small in a large cluster: only the operator's own objects are cached, and only their metadata.
func (c *Config) cacheOptions() cache.Options {
	options := cache.Options{ReaderFailOnMissingInformer: true, DefaultTransform: cache.TransformStripManagedFields(), ByObject: map[client.Object]cache.ByObject{}}
	if c.namespace != "" {
		options.DefaultNamespaces = map[string]cache.Config{c.namespace: {}}
	}
	ours, _ := labels.NewRequirement(access.NameLabel, selection.Exists, nil)
	for _, kind := range watchedKinds {
		options.ByObject[metadataOf(kind)] = cache.ByObject{Label: labels.NewSelector().Add(*ours), Transform: slim}
	}
	return options
}

func slim(cached any) (any, error) {
	if object, ok := cached.(*metav1.PartialObjectMetadata); ok {
		object.Annotations = nil
		object.ManagedFields = slices.DeleteFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager != owned.FieldManager })
	}
	return cached, nil
}

func (o *operator) watch(mgr manager.Manager) error {
	// The operator's own status is no news to it.
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{})
	watches := builder.ControllerManagedBy(mgr).
		For(&api.NacelleControlPlane{}, builder.WithPredicates(edited)).
		Watches(&api.NacelleHook{}, handler.EnqueueRequestsFromMapFunc(o.usersOfHook)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers})
	for _, kind := range watchedKinds {
		watches.WatchesMetadata(metadataOf(kind), handler.EnqueueRequestsFromMapFunc(ownerOf))
	}
	built, err := watches.Build(o)
	o.clusters = &clusters{cache: o.cache, discovery: o.typed.Discovery(), controller: built}
	return err
}

func (o *operator) watchMoves(mgr manager.Manager) error {
	mover := &move.Mover{
		Source: o.live, Allowed: o.moveGrants, ClusterctlConfig: o.clusterctlConfig, Interval: o.probeInterval,
		Operator:    move.OperatorValues{Image: o.image, TenantImages: o.images(), ProbeInterval: fmt.Sprintf("%.0fs", o.probeInterval.Seconds())},
		OwnEndpoint: func(ctx context.Context) (cluster.Endpoint, error) { return o.ownEndpoint(ctx, true) },
	}
	return builder.ControllerManagedBy(mgr).
		For(&api.NacelleMove{}, builder.OnlyMetadata, builder.WithPredicates(predicate.GenerationChangedPredicate{}, predicate.NewPredicateFuncs(o.serves))).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(mover)
}

func ownerOf(_ context.Context, object client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey(access.OwnerOf(object))}}
}

func (o *operator) usersOfHook(ctx context.Context, hook client.Object) (users []reconcile.Request) {
	var planes api.NacelleControlPlaneList
	_ = o.cache.List(ctx, &planes, client.UnsafeDisableDeepCopy) // each control plane looks again at its next probe
	for _, plane := range planes.Items {
		if names(plane.Spec.Hooks, hook.GetName()) {
			users = append(users, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&plane)})
		}
	}
	return users
}

func (c *Config) serves(object client.Object) bool {
	return c.watchFilter == "" || object.GetLabels()[clusterv1.WatchLabel] == c.watchFilter
}
