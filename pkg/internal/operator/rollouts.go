package operator

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/rollout"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// rolloutInterval is the longest time between two looks at a control plane that a rollout has taken.
const rolloutInterval = 5 * time.Second

// watchRollouts adds the controller for NacelleRollouts to the manager.
func (o *operator) watchRollouts(mgr manager.Manager) error {
	controller := &rollout.Controller{
		Live: o.live, Cache: o.cache, Events: o.events,
		Interval: min(o.probeInterval, rolloutInterval), Manages: o.matchesWatchFilter,
		ImageFor: o.tenants.ImageFor, Open: o.openForRollout,
	}
	if o.namespace == "" { // otherwise the operator sees no other namespace
		controller.Grants = o.allowedRollouts()
	}
	return controller.AddTo(mgr)
}

func (c *Config) allowedRollouts() (grants []installation.RolloutGrant) {
	for _, grant := range c.rolloutGrants {
		grants = append(grants, installation.RolloutGrant{From: grant.key, To: grant.value})
	}
	return grants
}

// openForRollout reads a Hosted control plane's objects, and connects to its API. It makes clients of its own, because those in
// planeCaches are in use by the control plane's reconciliation.
func (o *operator) openForRollout(ctx context.Context, object *api.NacelleControlPlane) (_ *rollout.Site, err error) {
	plane := &controlPlane{NacelleControlPlane: object, client: o.live}
	plane.placement, err = placement.Of(object)
	if err != nil {
		return nil, err
	}
	cached := &planeCache{local: applier.In(o.live, o.cache, plane.owner())}
	backend := hostedBackend{plane: plane, cached: cached, tenants: o.tenants, inPod: o.inPod}
	current, err := backend.readCurrentSite(ctx)
	if err != nil {
		cached.close()
		return nil, err
	}
	opened := &rollout.Site{Tenant: current.Tenant, Close: cached.close}
	if hosting := cached.current.connection; hosting.isConnected() {
		opened.Cluster = hosting.Credential.Server
	}
	opened.Connect = func(ctx context.Context) (*remote.Connection, error) {
		if _, err := backend.connect(ctx, current); err != nil {
			return nil, err
		}
		if !cached.tenantAPI.isConnected() {
			return nil, errors.New("there is no credential for the API yet")
		}
		return cached.tenantAPI.Connection, nil
	}
	opened.RequestFor = func(ctx context.Context, version string) (tenant.Request, error) {
		return o.requestForRollout(ctx, backend, current, version)
	}
	return opened, nil
}

// requestForRollout returns what would be applied if spec.version were changed.
func (o *operator) requestForRollout(ctx context.Context, backend hostedBackend, current site, version string) (tenant.Request, error) {
	hasClusterAPI, err := o.clusters.ensureWatch(ctx)
	if err == nil && hasClusterAPI {
		backend.plane.cluster, err = o.clusters.findFor(ctx, backend.plane.NacelleControlPlane)
	}
	if err != nil {
		return tenant.Request{}, err
	}
	request, err := tenantRequest(ctx, backend.plane)
	if err != nil {
		return request, err
	}
	request.Spec.Version = version
	request, err = backend.withUpgrade(ctx, current, request)
	if err != nil {
		return request, err
	}
	if cluster.MinorOf(version) != cluster.MinorOf(current.Version()) && !request.Upgrade.InFirstStep(version) {
		return request, errors.New("the upgrade would take a single step, which can't be undone")
	}
	return request, backend.checkVersion(ctx, current, request)
}
