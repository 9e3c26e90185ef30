package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
)

// hosted is a control plane that runs as pods.
type hosted struct{ *pass }

// locate finds the cluster and the namespace of the pods.
func (h hosted) locate(ctx context.Context) (*tenant.Tenant, error) {
	namespace := h.plane.Namespace
	if elsewhere := h.plane.Spec.Hosting; elsewhere != nil {
		credential, err := h.kubeconfigIn(ctx, elsewhere.KubeconfigSecret)
		if err == nil {
			err = h.remoteHosting.use(credential, h.owner)
		}
		// When a namespace is deleted, its Secrets go first.
		if err != nil && (h.plane.DeletionTimestamp == nil || h.remoteHosting.Connection == nil) {
			return nil, err
		}
		h.hosting, namespace = h.remoteHosting.objects, cmp.Or(elsewhere.Namespace, namespace)
	}
	place := tenant.Place{Cluster: h.hosting, Namespace: namespace, Name: h.plane.Name}
	pods, err := h.tenants.Find(ctx, place, &h.pods, h.founded())
	if err == nil {
		h.plane.Status.ControllerNamespace = namespace
	}
	return pods, err
}

func (h hosted) founded() bool { return h.plane.Annotations[foundedAnnotation] != "" }

func (h hosted) configure(ctx context.Context) error {
	pods, err := h.locate(ctx)
	if err != nil {
		return err
	}
	applied := h.apply(ctx, pods)
	if !pods.Exists() {
		return applied
	}
	h.noteReplicas(ctx, pods)
	return cmp.Or(applied, h.connect(ctx, pods))
}

func (h hosted) apply(ctx context.Context, pods *tenant.Tenant) error {
	request := tenant.Request{Spec: *h.plane.Spec.DeepCopy()}
	var err error
	if request.Endpoint, err = h.givenEndpoint(ctx); err != nil {
		return err
	}
	if err := h.takeNetwork(&request.Spec.Hosted.Cluster); err != nil {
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

// connect goes by the Service where it can, as the endpoint may not be reachable from inside.
func (h hosted) connect(ctx context.Context, pods *tenant.Tenant) error {
	h.endpoint = pods.Endpoint()
	admin, found, err := pods.Admin(ctx)
	if !found {
		return err
	}
	outside := admin.At(h.endpoint.URL())
	way := outside
	if inside := pods.ServiceIP(); h.inPod() && h.hosting == h.local && !inside.IsZero() {
		way = admin.At(inside.URL())
	}
	if err := h.served.use(way, h.owner); err != nil {
		return err
	}
	h.outside, h.inCluster = outside, admin.At(pods.ServiceName().URL())
	return nil
}

func (h hosted) remove(ctx context.Context) error {
	neverReached := h.plane.Spec.Hosting != nil && h.plane.Status.ControllerNamespace == "" && !h.founded()
	pods, err := h.locate(ctx)
	if err != nil && neverReached {
		return nil
	} else if err != nil {
		return err
	}
	if err := errors.Join(h.removeHooks(ctx, api.TargetHosting), h.unpublish(ctx)); err != nil {
		return err
	}
	return pods.Remove(ctx, h.plane.Spec.Hosted.DeletionPolicy)
}
