package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

// hosted is a control plane that runs as pods.
type hosted struct{ *pass }

// site is a place that has been looked at.
type site struct {
	*tenant.Tenant
	cluster   *owned.Objects
	namespace string
}

// visit reaches another cluster through connection.
func (h hosted) visit(ctx context.Context, elsewhere *api.Hosting, connection *remote, memory *tenant.Memory) (s site, err error) {
	s.cluster, s.namespace = h.local, h.plane.Namespace
	if elsewhere != nil {
		credential, err := h.kubeconfigIn(ctx, elsewhere.KubeconfigSecret)
		if err == nil {
			err = connection.use(credential, h.owner)
		}
		// When a namespace is deleted, its Secrets go first.
		if err != nil && (h.plane.DeletionTimestamp == nil || connection.Connection == nil) {
			return s, err
		}
		s.cluster, s.namespace = connection.objects, cmp.Or(elsewhere.Namespace, s.namespace)
	}
	s.Tenant, err = h.tenants.Find(ctx, tenant.Place{Cluster: s.cluster, Namespace: s.namespace, Name: h.plane.Name}, memory, h.founded())
	return s, err
}

// locate finds the pods where they are now.
func (h hosted) locate(ctx context.Context) (site, error) {
	pods, err := h.visit(ctx, h.placement.Current.Hosting, &h.remoteHosting, &h.pods)
	if h.hosting = pods.cluster; err == nil {
		h.plane.Status.ControllerNamespace = pods.namespace
	}
	return pods, err
}

// founded also asks the status, which outlasts a `kubectl replace`.
func (h hosted) founded() bool {
	return h.plane.Annotations[foundedAnnotation] != "" || h.plane.Status.Initialization.ControlPlaneInitialized != nil
}

// configure leaves the pods as they are while they aren't where the spec says, since the rest of it is for the other place.
func (h hosted) configure(ctx context.Context) error {
	applied := h.relocate(ctx)
	h.noteForwarders()
	pods, err := h.locate(ctx)
	if err != nil {
		h.outside = access.Credential{} // a move may have connected, but there is no hosting cluster to publish in
		return cmp.Or(applied, err)
	}
	if applied == nil {
		applied = h.apply(ctx, pods.Tenant)
	}
	if applied == nil {
		applied = h.stopForwarding(ctx)
	}
	if !pods.Exists() {
		return applied
	}
	h.noteReplicas(ctx, pods.Tenant)
	return cmp.Or(applied, h.connect(ctx, pods))
}

func (h hosted) request(ctx context.Context) (request tenant.Request, err error) {
	request.Spec = *h.plane.Spec.DeepCopy()
	if request.Endpoint, err = h.givenEndpoint(ctx); err != nil {
		return request, err
	}
	err = h.takeNetwork(&request.Spec.Hosted.Cluster)
	return request, err
}

func (h hosted) apply(ctx context.Context, pods *tenant.Tenant) error {
	if err := pods.SetOrder(ctx, cluster.MoveOrder{}, nil); err != nil {
		return err
	}
	request, err := h.request(ctx)
	if err != nil {
		return err
	}
	// The server would refuse too, but only once a working pod is gone. A restore brings other data.
	if running := h.plane.Status.Version; running != "" && !pods.MayRestore(request.Spec) {
		if err := datadir.CheckUpgrade("the control plane", running, request.Spec.Version); err != nil {
			return problem.New("VersionSkew", "Kubernetes %s can't follow %s; upgrade by one minor version at a time, and go back only by a restore", request.Spec.Version, running)
		}
	}
	return pods.Apply(ctx, request)
}

func (h hosted) takeNetwork(settings *api.ClusterSettings) error {
	if h.cluster == nil {
		return nil
	}
	var conflict error
	take := func(field string, own *[]string, its []string) {
		if len(its) > 0 && len(*own) > 0 && !slices.Equal(*own, its) {
			conflict = problem.New("NetworkMismatch", "hosted.cluster.%s is %v, but the Cluster's clusterNetwork says %v; remove one", field, *own, its)
		} else if len(its) > 0 {
			*own = its
		}
	}
	network := h.cluster.Spec.ClusterNetwork
	take("serviceCIDR", &settings.ServiceCIDR, network.Services.CIDRBlocks)
	take("podCIDR", &settings.PodCIDR, network.Pods.CIDRBlocks)
	if settings.ClusterDomain = cmp.Or(settings.ClusterDomain, network.ServiceDomain); network.ServiceDomain != "" {
		take("clusterDomain", &[]string{settings.ClusterDomain}, []string{network.ServiceDomain})
	}
	return conflict
}

func (h hosted) noteReplicas(ctx context.Context, pods *tenant.Tenant) {
	state, status := pods.State(ctx), &h.plane.Status
	status.Selector, status.Replicas, status.UpToDateReplicas = state.Selector, &state.Replicas, &state.UpToDate
	status.ReadyReplicas, status.AvailableReplicas = &state.Ready, &state.Available
	h.podTrouble = state.Trouble
	switch {
	case !state.RollingOut:
		h.setCondition(api.RollingOut, false, "NotRollingOut", "")
	case state.Trouble != nil:
		h.setCondition(api.RollingOut, true, api.RollingOut, "no further pod is replaced until this is over: "+problem.Message(state.Trouble))
	default:
		h.setCondition(api.RollingOut, true, api.RollingOut, "")
	}
}

// wayTo goes by the Service where it can, as the outside address may not be reachable from inside.
func (h hosted) wayTo(pods site, outside cluster.Endpoint) cluster.Endpoint {
	if inside := pods.ServiceIP(); h.inPod() && pods.cluster == h.local && !inside.IsZero() {
		return inside
	}
	return outside
}

func (h hosted) connect(ctx context.Context, pods site) error {
	h.endpoint = pods.Endpoint()
	admin, found, err := pods.Admin(ctx)
	if !found {
		return err
	}
	if err := h.served.use(admin.At(h.wayTo(pods, h.endpoint).URL()), h.owner); err != nil {
		return err
	}
	h.outside, h.inCluster = admin.At(h.endpoint.URL()), admin.At(pods.ServiceName().URL())
	return nil
}

func (h hosted) remove(ctx context.Context) error {
	neverReached := h.placement.Current.Hosting != nil && h.plane.Status.ControllerNamespace == "" && !h.founded()
	pods, err := h.locate(ctx)
	if err != nil && neverReached {
		return nil
	} else if err != nil {
		return err
	}
	if err := errors.Join(h.removeHooks(ctx, api.TargetHosting), h.unpublish(ctx), h.removeElsewhere(ctx)); err != nil {
		return err
	}
	return pods.Remove(ctx, h.plane.Spec.Hosted.DeletionPolicy)
}
