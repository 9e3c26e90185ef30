package operator

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
)

const passTimeout = 2 * time.Minute

// pass is one look at one control plane.
type pass struct {
	*operator
	*memory
	owner access.Owner
	// plane is being worked on, and stored is what the API has.
	plane, stored *api.NacelleControlPlane
	// cluster is nil unless Cluster API has one that names the control plane.
	cluster       *clusterv1.Cluster
	hasClusterAPI bool
	// placement says where a Hosted control plane's pods are, which may not yet be where the spec says.
	placement placement.Record

	// What the control plane's type has found out so far:
	// hosting is the cluster that runs its pods and controllers.
	hosting  *owned.Objects
	endpoint cluster.Endpoint
	// outside and inCluster are the published credentials. They are empty until there are any.
	outside, inCluster access.Credential
	// podTrouble is why a pod isn't ready.
	podTrouble error
}

// kind is what differs between the types of control plane.
type kind interface {
	// configure carries out the spec. Even if it fails, it connects pass.served if it can, and then sets the credentials.
	configure(context.Context) error
	// remove undoes that.
	remove(context.Context) error
}

func (p *pass) kind() kind {
	switch p.plane.Spec.Type {
	case api.Host:
		return host{p}
	case api.External:
		return external{p}
	}
	return hosted{p}
}

// Reconcile returns only errors of the operator's own cluster. Any other is a condition.
func (o *operator) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	owner, plane := access.Owner(request.NamespacedName), &api.NacelleControlPlane{}
	if o.namespace != "" && o.namespace != request.Namespace { // another operator's object led here
		return reconcile.Result{}, nil
	}
	if err := o.cache.Get(ctx, request.NamespacedName, plane); err != nil || !o.serves(plane) {
		if o.forget(owner); apierrors.IsNotFound(err) {
			err = o.revokeOrphanedGrant(ctx, owner)
		}
		return reconcile.Result{}, err
	}
	p := &pass{operator: o, memory: o.memoryOf(owner, plane.UID), owner: owner, plane: plane, stored: plane.DeepCopy()}
	if p.hosting = p.local; p.hooks != nil {
		plane.Status.Hooks = p.hooks
	}
	defer func() { p.hooks = plane.Status.Hooks }()

	switch err := p.run(ctx); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err): // the cache is behind
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait.Jitter(p.pause(), 0.1)}, nil
}

func (p *pass) run(ctx context.Context) (err error) {
	if p.placement, err = placement.Of(p.plane); err != nil {
		p.report(api.Configured, err)
		return p.saveStatus(ctx)
	}
	if p.hasClusterAPI, err = p.clusters.installed(ctx); p.hasClusterAPI {
		p.cluster, err = p.clusters.naming(ctx, p.plane)
	}
	if err != nil {
		return err
	}
	if p.plane.Spec.Type == api.Host && !(host{p}).allowed() { // the installer's word outranks a pause
		if err := (host{p}).withdraw(ctx); err != nil {
			return err
		}
	}
	p.withdrawHooks(ctx)
	if _, moved := p.plane.Annotations[deleteForMoveAnnotation]; moved {
		return p.releaseIfDeleted(ctx)
	}
	if p.notePause() {
		return p.saveStatus(ctx)
	}
	if p.plane.DeletionTimestamp != nil {
		return p.delete(ctx)
	}
	if err := p.claim(ctx); err != nil {
		return err
	}
	if err := p.awaitCluster(); err != nil {
		p.report(api.Configured, err)
		p.summarize(false, nil)
		return p.saveStatus(ctx)
	}
	return p.converge(ctx)
}

func (p *pass) converge(ctx context.Context) error {
	configured := p.kind().configure(ctx)
	published := p.publish(ctx)
	if err := p.publishEndpoint(ctx); err != nil {
		return err
	}
	var wrongVersion error
	version := p.probe(ctx)
	answers := version != ""
	if answers {
		wrongVersion = p.noteVersion(version)
	}
	p.report(api.Configured, cmp.Or(configured, published, p.endpointMismatch(), wrongVersion))

	if p.plane.Status.KubeconfigSecret == "" {
		published = cmp.Or(published, configured)
	}
	if answers {
		if err := p.markFounded(ctx); err != nil {
			return err
		}
		if published == nil && p.outside.Server != "" { // a hook's controller starts from that Secret
			p.plane.Status.Initialization.ControlPlaneInitialized = new(true)
			p.keepHooks(ctx)
		}
	}
	p.summarize(answers, published)
	// The rehearsal of a join may take half a minute.
	if err := p.saveStatus(ctx); err != nil || !answers || p.plane.Spec.Type == api.Hosted {
		return err
	}
	p.report(api.WorkersCanJoin, p.checkJoin(ctx))
	return p.saveStatus(ctx)
}

// pause is short just after something went wrong, and grows to the probe interval while nothing changes.
func (p *pass) pause() time.Duration {
	pause := p.probeInterval
	for _, name := range []string{api.Available, api.Configured, api.HooksReady, api.WorkersCanJoin} {
		if condition := meta.FindStatusCondition(p.plane.Status.Conditions, name); condition != nil && condition.Status != "True" {
			pause = min(pause, time.Second+time.Since(condition.LastTransitionTime.Time)/10)
		}
	}
	if p.plane.DeletionTimestamp != nil {
		pause = min(pause, time.Second+time.Since(p.plane.DeletionTimestamp.Time)/10)
	}
	return max(pause, time.Second)
}
