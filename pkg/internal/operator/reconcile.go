package operator

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/serverstatus"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// This file puts the steps of a reconciliation in order. It is the only one that decides what goes into the status:
// the steps in the other files take what they need as arguments, and return what they found.

const reconcileTimeout = 2 * time.Minute

// backend is the part of a reconciliation that differs between Hosted, Host and External control planes.
// Both methods take the inventory from before the call, and return a result that is valid even together with an error.
type backend interface {
	// configure applies the spec. Even if that fails, it connects to the control plane's API if it can.
	configure(context.Context, inventory) (configuration, error)
	// remove deletes what the operator created for the control plane. It returns an error until all of that is gone.
	remove(context.Context, inventory) (inventory, error)
}

// configuration is the result of backend.configure.
type configuration struct {
	inventory inventory
	// hosting is the cluster that runs the control plane's pods and its hooks' controllers.
	hosting *applier.Objects
	access  access
	// pods is nil unless the control plane is Hosted and has a StatefulSet.
	pods *tenant.State
	// chosenVersion is the minor version that a Hosted control plane has been set to serve, or zero.
	chosenVersion cluster.Minor
	// upgrade and update are zero unless pods is set.
	upgrade upgradeProgress
	update  tenant.Update
	// verificationErr says why the CronJob that verifies backups is not applied.
	verificationErr error
}

// access says how to reach a control plane's API. Each field is zero while it is not known.
type access struct {
	endpoint cluster.Endpoint
	// outside and inCluster are the credentials to publish, for clients outside and inside the hosting cluster.
	outside, inCluster remote.Credential
	// issuedFrom is the digest of the user's kubeconfig that an External control plane's token was obtained with.
	issuedFrom string
}

func (a access) hasCredentials() bool { return a.outside.Server != "" }

// inventory is the part of the status that records what the operator has created, so that it can be removed later.
type inventory struct {
	controllerNamespace string
	kubeconfigSecret    string
	hooks               []api.HookStatus
}

// Reconcile brings one control plane in line with its spec, and writes its status.
// It returns only errors from the operator's own cluster. It reports every other error in a condition.
func (o *operator) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	if o.namespace != "" && o.namespace != request.Namespace {
		// A watch saw an object whose control plane belongs to another instance of the operator.
		return reconcile.Result{}, nil
	}
	owner := remote.Owner(request.NamespacedName)
	object := &api.NacelleControlPlane{}
	err := o.cache.Get(ctx, request.NamespacedName, object)
	if apierrors.IsNotFound(err) {
		o.planeCaches.drop(owner)
		return reconcile.Result{}, o.revokeOrphanedGrant(ctx, owner)
	}
	if err != nil || !o.matchesWatchFilter(object) {
		o.planeCaches.drop(owner)
		return reconcile.Result{}, err
	}

	plane := &controlPlane{NacelleControlPlane: object, client: o.live, events: o.events}
	cached := o.planeCaches.get(owner, object.UID)
	status := newStatusBuilder(plane, cached.hooks)
	err = o.reconcile(ctx, plane, cached, status)
	cached.hooks = status.Hooks

	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err): // the informer's copy of the object is out of date
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	delay := requeueDelay(status.Conditions, plane.DeletionTimestamp, o.probeInterval)
	return reconcile.Result{RequeueAfter: wait.Jitter(delay, 0.1)}, nil
}

// reconcile decides whether to skip, delete or configure the control plane.
func (o *operator) reconcile(ctx context.Context, plane *controlPlane, cached *planeCache, status *statusBuilder) (err error) {
	plane.placement, err = placement.Of(plane.NacelleControlPlane)
	if err != nil {
		status.setFromError(api.Configured, err)
		status.setNotProbed(err)
		return plane.saveStatus(ctx, status.build())
	}
	hasClusterAPI, err := o.clusters.ensureWatch(ctx)
	if err != nil {
		return err
	}
	if hasClusterAPI {
		plane.cluster, err = o.clusters.findFor(ctx, plane.NacelleControlPlane)
		if err != nil {
			return err
		}
	}
	backend, err := o.newBackend(ctx, plane, cached)
	if err != nil {
		return err
	}

	// Enforce --allow-host and each hook's allowedNamespaces even when the control plane is paused.
	if host, isHost := backend.(hostBackend); isHost && host.permission == denied {
		remaining, err := host.withdraw(ctx, status.inventory())
		status.setInventory(remaining)
		if err != nil {
			return err
		}
	}
	status.Hooks = removeDisallowedHooks(ctx, o.cache, cached.local, plane, status.Hooks)

	if plane.isDeletedForMove() { // another management cluster has taken over, so nothing may be cleaned up
		return plane.removeFinalizerIfDeleted(ctx)
	}
	status.setPaused(plane.isPaused())
	if plane.isPaused() {
		return plane.saveStatus(ctx, status.build())
	}
	if plane.DeletionTimestamp != nil {
		return reconcileDelete(ctx, plane, backend, status)
	}
	if err := plane.addFinalizerAndDefaults(ctx); err != nil {
		return err
	}
	if err := plane.checkClusterFound(hasClusterAPI); err != nil {
		status.setFromError(api.Configured, err)
		status.setAvailable(err)
		status.setNotProbed(err)
		return plane.saveStatus(ctx, status.build())
	}
	return o.reconcileNormal(ctx, plane, backend, cached, status)
}

func (o *operator) newBackend(ctx context.Context, plane *controlPlane, cached *planeCache) (backend, error) {
	switch plane.Spec.Type {
	case api.Host:
		permission, err := findPermission(ctx, o.hostGrants, cached.local, plane)
		return hostBackend{plane: plane, cached: cached, own: o.ownCluster, tokenRenewal: o.tokenRenewal, permission: permission}, err
	case api.External:
		return externalBackend{plane: plane, cached: cached, tokenRenewal: o.tokenRenewal}, nil
	default:
		return hostedBackend{plane: plane, cached: cached, tenants: o.tenants, inPod: o.inPod}, nil
	}
}

// reconcileNormal applies the spec, publishes the kubeconfig, probes the API, and applies the hooks.
// A step that fails does not stop the later ones, because the control plane may still be serving.
func (o *operator) reconcileNormal(
	ctx context.Context, plane *controlPlane, backend backend, cached *planeCache, status *statusBuilder,
) error {
	config, configureErr := backend.configure(ctx, status.inventory())
	status.setInventory(config.inventory)
	if plane.Spec.Type == api.Hosted {
		status.Forwarders = forwardersOf(plane.placement, plane.Namespace)
	}
	if config.pods != nil {
		status.setPods(*config.pods)
	}

	var publishErr error
	status.KubeconfigSecret, publishErr = publishSecrets(ctx, plane, config, cached.local, cached.tenantAPI)
	endpoint := config.access.endpoint
	if !endpoint.IsZero() {
		status.Endpoint = endpoint.String()
		if err := plane.saveEndpointForClusterAPI(ctx, endpoint); err != nil {
			return err
		}
	}

	version, probeErr := cached.tenantAPI.probe(ctx)
	status.setFromError(api.APIReady, probeErr)
	var versionErr error
	if probeErr == nil {
		status.Version, status.Versions, versionErr = runningVersions(
			status.ControlPlaneStatus, plane.Spec.Version, version, config.chosenVersion)
	}
	if config.pods != nil {
		status.setUpgrade(config.upgrade)
		status.setUpdate(config.update, config.chosenVersion)
		status.setVerification(config.verificationErr)
	}
	specErr := cmp.Or(configureErr, publishErr, checkClusterEndpoint(plane.cluster, endpoint), versionErr)
	status.setFromError(api.Configured, specErr)
	if probeErr != nil {
		cause := status.whyAPIIsDown(specErr, probeErr)
		status.setAvailable(cause)
		if plane.Spec.Type == api.Hosted {
			status.setFromError(api.Healthy, cause)
			cached.reports = serverstatus.Tracker{}
		}
		return plane.saveStatus(ctx, status.build())
	}
	if plane.Spec.Type == api.Hosted {
		status.setServer(cached.reports.Observe(ctx, cached.tenantAPI, o.probeInterval, plane.Status, status.ControlPlaneStatus))
	}

	// The API is ready. A spec that can't be applied makes it unavailable only if there is no kubeconfig as a result.
	kubeconfigErr := publishErr
	if status.KubeconfigSecret == "" {
		kubeconfigErr = cmp.Or(publishErr, configureErr)
	}
	if err := plane.markInitialized(ctx); err != nil {
		return err
	}
	if kubeconfigErr == nil && config.access.hasCredentials() { // a hook's controller needs the kubeconfig Secret
		status.Initialization.ControlPlaneInitialized = new(true)
		clusters := hookClusters{hosting: config.hosting, hostingNamespace: status.ControllerNamespace, tenant: cached.tenantAPI.objects}
		builtin := hookVariables(ctx, plane, cached.tenantAPI, status.ControllerNamespace, endpoint, status.Version)
		status.setHooks(syncHooks(ctx, o.cache, clusters, plane, builtin, status.Hooks))
	}
	status.setAvailable(cmp.Or(kubeconfigErr, checkAwaitedHooks(plane.Spec.Hooks, status.Hooks)))
	if err := plane.saveStatus(ctx, status.build()); err != nil {
		return err
	}
	if plane.Spec.Type == api.Hosted {
		return nil
	}

	// The join check comes after the status is saved, because it can take half a minute.
	check := joinCheck{plane: plane, tenantAPI: cached.tenantAPI, access: config.access, version: status.Version, locks: &o.joinLocks}
	var joinErr error
	cached.lastTrialJoin, joinErr = check.run(ctx, cached.lastTrialJoin)
	status.setFromError(api.WorkersCanJoin, joinErr)
	return plane.saveStatus(ctx, status.build())
}

// reconcileDelete removes what the operator created, and then the finalizer.
func reconcileDelete(ctx context.Context, plane *controlPlane, backend backend, status *statusBuilder) error {
	if !controllerutil.ContainsFinalizer(plane, finalizer) {
		return nil
	}
	remaining, err := backend.remove(ctx, status.inventory())
	status.setInventory(remaining)
	if err != nil {
		status.setDeleting(err)
		return plane.saveStatus(ctx, status.build())
	}
	return plane.removeFinalizerIfDeleted(ctx)
}

// requeueDelay returns the time until the next reconciliation. It is one second just after a condition became false or a
// deletion began, and grows to the probe interval while nothing changes.
func requeueDelay(conditions []metav1.Condition, deleted *metav1.Time, probeInterval time.Duration) time.Duration {
	delay := probeInterval
	for _, conditionType := range []string{api.Available, api.Configured, api.HooksReady, api.WorkersCanJoin} {
		found := meta.FindStatusCondition(conditions, conditionType)
		if found != nil && found.Status != metav1.ConditionTrue {
			delay = min(delay, time.Second+time.Since(found.LastTransitionTime.Time)/10)
		}
	}
	if deleted != nil {
		delay = min(delay, time.Second+time.Since(deleted.Time)/10)
	}
	return max(delay, time.Second)
}
