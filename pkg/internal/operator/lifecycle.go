package operator

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

const (
	finalizer = "nacelle.io/control-plane"
	// foundedAnnotation says that a Hosted control plane has had data. Unlike the status, it survives a move or a restore.
	foundedAnnotation = "nacelle.io/founded"

	blockMoveAnnotation     = "clusterctl.cluster.x-k8s.io/block-move"
	deleteForMoveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"

	// clusterGrace is for a Cluster that comes later in the same file.
	clusterGrace = 10 * time.Second
)

var whyNotMove = map[api.Type]string{
	api.Hosted: "clusterctl move would leave this control plane's pods, volumes and identity behind; use a NacelleMove",
	api.Host:   "this control plane is the cluster that the object is in, so a move would make it another cluster",
}

// edit changes the object's metadata or spec, if change makes a difference.
func (p *pass) edit(ctx context.Context, change func(*api.NacelleControlPlane)) error {
	edited := p.stored.DeepCopy()
	if change(edited); equality.Semantic.DeepEqual(edited, p.stored) {
		return nil
	}
	if err := p.live.Patch(ctx, edited, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	p.stored = edited
	p.plane.ObjectMeta, p.plane.Spec = *edited.ObjectMeta.DeepCopy(), *edited.Spec.DeepCopy()
	return nil
}

// claim comes before anything is made. clusterctl notes a block before it pauses, so the block is always there.
func (p *pass) claim(ctx context.Context) error {
	return p.edit(ctx, func(plane *api.NacelleControlPlane) {
		controllerutil.AddFinalizer(plane, finalizer)
		if why := whyNotMove[plane.Spec.Type]; why != "" {
			metav1.SetMetaDataAnnotation(&plane.ObjectMeta, blockMoveAnnotation, why)
		}
		if plane.Spec.Type == api.Hosted {
			plane.Spec.Replicas = cmp.Or(plane.Spec.Replicas, new(int32(1))) // the scale subresource needs it
			p.placement.Put(plane)
		}
	})
}

func (p *pass) markFounded(ctx context.Context) error {
	return p.edit(ctx, func(plane *api.NacelleControlPlane) {
		if plane.Spec.Type == api.Hosted {
			metav1.SetMetaDataAnnotation(&plane.ObjectMeta, foundedAnnotation, "true")
		}
	})
}

// awaitCluster keeps a control plane from starting without the address ranges that its Cluster will give it.
func (p *pass) awaitCluster() error {
	switch name := p.plane.Labels[clusterv1.ClusterNameLabel]; {
	case p.cluster != nil:
	case name != "":
		return problem.New("WaitingForCluster", "waiting for Cluster %s, which the label %s names, to refer to this control plane", name, clusterv1.ClusterNameLabel)
	case p.hasClusterAPI && p.plane.Spec.Type == api.Hosted && time.Since(p.plane.CreationTimestamp.Time) < clusterGrace:
		return problem.New("WaitingForCluster", "waiting %s for a Cluster to refer to this control plane", clusterGrace)
	}
	return nil
}

func (p *pass) notePause() bool {
	_, paused := p.plane.Annotations[clusterv1.PausedAnnotation]
	if paused = paused || p.cluster != nil && p.cluster.Spec.Paused != nil && *p.cluster.Spec.Paused; paused {
		p.setCondition(api.Paused, true, clusterv1.PausedReason, whyNotMove[p.plane.Spec.Type])
	} else {
		p.setCondition(api.Paused, false, clusterv1.NotPausedReason, "")
	}
	return paused
}

func (p *pass) delete(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.plane, finalizer) {
		return nil
	}
	if err := p.kind().remove(ctx); err != nil {
		p.setCondition(api.Deleting, true, problem.Reason(err, "CleanupFailed"), problem.Message(err))
		p.setCondition(api.Available, false, api.Deleting, "the control plane is being deleted")
		return p.saveStatus(ctx)
	}
	return p.releaseIfDeleted(ctx)
}

func (p *pass) releaseIfDeleted(ctx context.Context) error {
	return p.edit(ctx, func(plane *api.NacelleControlPlane) {
		if plane.DeletionTimestamp != nil {
			controllerutil.RemoveFinalizer(plane, finalizer)
		}
	})
}
