package operator

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	capiannotations "sigs.k8s.io/cluster-api/util/annotations"
	capisecret "sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	finalizer = "nacelle.io/control-plane"
	// initializedAnnotation records that a Hosted control plane has had data. Unlike the status, an annotation survives
	// a management move, and a restore of the management cluster.
	initializedAnnotation = "nacelle.io/founded"

	// clusterWait is how long a new Hosted control plane waits for a Cluster, which may come later in the same manifest.
	clusterWait = 10 * time.Second
	// cleanupTimeout is how long a deletion or a rollback keeps trying to clean up in a cluster that may no longer exist.
	cleanupTimeout = 2 * time.Minute
)

// blockMoveMessages explains why `clusterctl move` must not move a type of control plane. It can move External ones.
var blockMoveMessages = map[api.Type]string{
	api.Hosted: "clusterctl move would leave this control plane's pods, volumes and identity behind; use a NacelleMove",
	api.Host:   "this control plane is the cluster that the object is in, so a move would make it another cluster",
}

// controlPlane is a NacelleControlPlane as the API server has it, and is the input of most steps.
// Steps don't assign to its fields. It changes only when one of the methods in this file writes the object.
type controlPlane struct {
	*api.NacelleControlPlane
	// client reaches the cluster that the object is in, without a cache.
	client client.Client
	events events.EventRecorder
	// cluster is the Cluster API Cluster that refers to the control plane, or nil.
	cluster *clusterv1.Cluster
	// placement is the parsed annotation that says where a Hosted control plane's pods are.
	// During a tenant move, that is not where the spec says.
	placement placement.Record
}

func (p *controlPlane) owner() remote.Owner {
	return remote.Owner{Namespace: p.Namespace, Name: p.Name}
}

func (p *controlPlane) ownerReference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: api.GroupVersion.String(), Kind: api.ControlPlaneKind, Name: p.Name, UID: p.UID}
}

// clusterName returns the name that the published Secrets are named after. Cluster API finds them by its Cluster's name.
func (p *controlPlane) clusterName() string {
	if p.cluster != nil {
		return p.cluster.Name
	}
	return p.Name
}

func (p *controlPlane) kubeconfigSecretName() string {
	return capisecret.Name(p.clusterName(), capisecret.Kubeconfig)
}

func (p *controlPlane) isPaused() bool {
	if p.cluster == nil {
		return capiannotations.HasPaused(p)
	}
	return capiannotations.IsPaused(p.cluster, p)
}

// expectsWorkers reports whether Cluster API or the user means to join workers to the control plane.
func (p *controlPlane) expectsWorkers() bool { return p.cluster != nil || p.Spec.AddJoinObjects }

// isDeletedForMove reports whether clusterctl is deleting the object after copying it to another management cluster.
func (p *controlPlane) isDeletedForMove() bool {
	return metav1.HasAnnotation(p.ObjectMeta, clusterctlv1.DeleteForMoveAnnotation)
}

// wasInitialized reports whether a Hosted control plane has ever served.
// It also looks at the status, because `kubectl replace` removes the annotation and keeps the status.
func (p *controlPlane) wasInitialized() bool {
	return p.Annotations[initializedAnnotation] != "" || p.Status.Initialization.ControlPlaneInitialized != nil
}

// credentialWasRejected reports whether the previous probe found that the operator's credential has been revoked.
func (p *controlPlane) credentialWasRejected() bool {
	ready := meta.FindStatusCondition(p.Status.Conditions, api.APIReady)
	return ready != nil && ready.Reason == api.ReasonCredentialRejected
}

// checkClusterFound returns an error while a Cluster is expected and has not been found.
// That keeps a control plane from starting without the address ranges that its Cluster will give it.
func (p *controlPlane) checkClusterFound(hasClusterAPI bool) error {
	if p.cluster != nil {
		return nil
	}
	if name := p.Labels[clusterv1.ClusterNameLabel]; name != "" {
		return condition.New(api.ReasonWaitingForCluster,
			"waiting for Cluster %s, which the label %s names, to refer to this control plane", name, clusterv1.ClusterNameLabel)
	}
	if hasClusterAPI && p.Spec.Type == api.Hosted && time.Since(p.CreationTimestamp.Time) < clusterWait {
		return condition.New(api.ReasonWaitingForCluster, "waiting %s for a Cluster to refer to this control plane", clusterWait)
	}
	return nil
}

// ignoreAfterCleanupTimeout returns an error from cleaning up in a cluster that may no longer exist. Once the deletion has
// taken cleanupTimeout, it logs that the operator gives up, and returns nil.
func (p *controlPlane) ignoreAfterCleanupTimeout(err error) error {
	if err == nil || time.Since(p.DeletionTimestamp.Time) < cleanupTimeout {
		return err
	}
	logging.Log().Info("Gave up removing a deleted control plane's objects from its cluster", "namespace", p.Namespace, "name", p.Name)
	return nil
}

// readKubeconfig reads a kubeconfig that the user supplied. It only ever reads from the control plane's own namespace.
func (p *controlPlane) readKubeconfig(ctx context.Context, ref api.SecretKey) (remote.Credential, error) {
	var secret corev1.Secret
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: ref.Name}, &secret); err != nil {
		return remote.Credential{}, condition.New(api.ReasonKubeconfigMissing, "reading the kubeconfig: %w", err)
	}
	credential, err := remote.FromSecret(&secret, ref.Key)
	if _, missing := errors.AsType[remote.MissingKeyError](err); missing {
		return remote.Credential{}, condition.New(api.ReasonKubeconfigMissing, "%w", err)
	}
	if err != nil {
		return remote.Credential{}, condition.New(api.ReasonKubeconfigRefused, "%w", err)
	}
	return credential, nil
}

// checkUnchanged returns an error if the spec has changed since the object was read.
func (p *controlPlane) checkUnchanged(ctx context.Context) error {
	var latest api.NacelleControlPlane
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(p), &latest); err != nil {
		return err
	}
	if latest.Generation != p.Generation {
		return errors.New("the spec has just changed")
	}
	return nil
}

// patch writes a change to the object's metadata or spec, unless it makes no difference.
//
// It fails with a conflict if the object has changed since it was read, which a tenant move relies on. Cluster API's patch
// helper does not check that for metadata and spec, so the operator does not use it.
func (p *controlPlane) patch(ctx context.Context, change func(*api.NacelleControlPlane)) error {
	changed := p.DeepCopy()
	change(changed)
	if equality.Semantic.DeepEqual(changed, p.NacelleControlPlane) {
		return nil
	}
	if err := p.client.Patch(ctx, changed, p.patchIfUnchanged()); err != nil {
		return err
	}
	p.NacelleControlPlane = changed
	return nil
}

func (p *controlPlane) patchIfUnchanged() client.Patch {
	return client.MergeFromWithOptions(p.NacelleControlPlane, client.MergeFromWithOptimisticLock{})
}

// addFinalizerAndDefaults must succeed before the operator creates anything for the control plane.
//
// It also blocks `clusterctl move` permanently. Adding the block when a management move pauses the Cluster would be too
// late, because clusterctl looks for the annotation before it pauses.
func (p *controlPlane) addFinalizerAndDefaults(ctx context.Context) error {
	return p.patch(ctx, func(object *api.NacelleControlPlane) {
		controllerutil.AddFinalizer(object, finalizer)
		if message := blockMoveMessages[object.Spec.Type]; message != "" {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, clusterctlv1.BlockMoveAnnotation, message)
		}
		if object.Spec.Type == api.Hosted {
			object.Spec.Replicas = cmp.Or(object.Spec.Replicas, new(int32(1))) // the scale subresource needs the field
			p.placement.Put(object)
		}
	})
}

func (p *controlPlane) removeFinalizerIfDeleted(ctx context.Context) error {
	if p.DeletionTimestamp == nil {
		return nil
	}
	return p.patch(ctx, func(object *api.NacelleControlPlane) { controllerutil.RemoveFinalizer(object, finalizer) })
}

// markInitialized records that a Hosted control plane has data. It does nothing for the other types.
func (p *controlPlane) markInitialized(ctx context.Context) error {
	if p.Spec.Type != api.Hosted {
		return nil
	}
	return p.patch(ctx, func(object *api.NacelleControlPlane) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, initializedAnnotation, "true")
	})
}

// saveEndpointForClusterAPI writes the endpoint into the spec, from where Cluster API reads it once.
// It does nothing without a Cluster, because the field can't be changed afterwards.
func (p *controlPlane) saveEndpointForClusterAPI(ctx context.Context, endpoint cluster.Endpoint) error {
	if p.cluster == nil || p.Spec.ControlPlaneEndpoint.Host != "" {
		return nil
	}
	return p.patch(ctx, func(object *api.NacelleControlPlane) {
		object.Spec.ControlPlaneEndpoint = api.Endpoint{Host: endpoint.Host, Port: int32(endpoint.Port)}
	})
}

// savePlacement writes the placement annotation. It must succeed before the operator acts on the new record.
func (p *controlPlane) savePlacement(ctx context.Context, record placement.Record) error {
	if err := p.patch(ctx, record.Put); err != nil {
		return err
	}
	p.placement = record
	return nil
}

// saveStatus writes the status if it has changed.
func (p *controlPlane) saveStatus(ctx context.Context, status api.ControlPlaneStatus) error {
	if equality.Semantic.DeepEqual(status, p.Status) {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) { // write it anyway, because it says what took so long
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), reconcileTimeout)
		defer cancel()
	}
	changed := p.DeepCopy()
	changed.Status = status
	if err := p.client.Status().Patch(ctx, changed, p.patchIfUnchanged()); err != nil {
		return err
	}
	before := meta.FindStatusCondition(p.Status.Conditions, api.Available)
	after := meta.FindStatusCondition(changed.Status.Conditions, api.Available)
	if after != nil && (before == nil || before.Reason != after.Reason) {
		// The message is not logged, because an API error about a hook's object may quote secret values.
		logging.Log().Info("A control plane's state changed", "namespace", p.Namespace, "name", p.Name, "state", after.Reason)
	}
	former := p.Status
	p.NacelleControlPlane = changed
	p.recordEvents(former)
	return nil
}
