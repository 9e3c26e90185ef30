package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/rollout"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

// hostedBackend reconciles a Hosted control plane, which runs as pods. Package tenant manages the pods in one place.
// This type decides which place that is, and what to ask of the pods.
type hostedBackend struct {
	plane   *controlPlane
	cached  *planeCache
	tenants *tenant.Factory
	// inPod is true if the operator runs as a pod, and so can reach the Services of its own cluster.
	inPod bool
}

// site is a namespace of a hosting cluster, with the control plane's objects that were found in it.
type site struct {
	*tenant.Tenant
	cluster   *applier.Objects
	namespace string
}

// readSite reads the control plane's objects in a hosting cluster. A nil hosting is the operator's own cluster.
func (h hostedBackend) readSite(ctx context.Context, hosting *api.Hosting, cached *siteCache) (site, error) {
	place := tenant.Place{Cluster: h.cached.local, Namespace: h.plane.Namespace, Name: h.plane.Name}
	if hosting != nil {
		credential, err := h.plane.readKubeconfig(ctx, hosting.KubeconfigSecret)
		if err == nil {
			err = cached.connection.connect(credential, h.plane.owner())
		}
		// A deletion can go on with the previous connection. When a namespace is deleted, its Secrets are the first to go.
		canUsePrevious := h.plane.DeletionTimestamp != nil && cached.connection.isConnected()
		if err != nil && !canUsePrevious {
			return site{}, err
		}
		place.Cluster, place.Namespace = cached.connection.objects, cmp.Or(hosting.Namespace, h.plane.Namespace)
	}
	found, err := h.tenants.Find(ctx, place, &cached.tenant, h.plane.wasInitialized())
	return site{Tenant: found, cluster: place.Cluster, namespace: place.Namespace}, err
}

// readCurrentSite reads the control plane's objects in the place where its pods are now.
func (h hostedBackend) readCurrentSite(ctx context.Context) (site, error) {
	return h.readSite(ctx, h.plane.placement.Current.Hosting, &h.cached.current)
}

// configure takes the next step of a tenant move if there is one, and otherwise applies the spec. It does not apply the spec
// while the pods are not in the place that spec.hosting names, because the rest of the spec is meant for that place too.
func (h hostedBackend) configure(ctx context.Context, created inventory) (configuration, error) {
	created, specErr := h.moveIfNeeded(ctx, created)
	result := configuration{inventory: created, hosting: h.cached.local}
	current, err := h.readCurrentSite(ctx)
	if err != nil {
		return result, cmp.Or(specErr, err)
	}
	result.hosting, result.inventory.controllerNamespace = current.cluster, current.namespace
	if specErr == nil {
		result.upgrade.waiting, specErr = h.apply(ctx, current)
	}
	if specErr == nil {
		specErr = h.stopForwarding(ctx)
	}
	if !current.Exists() {
		return result, specErr
	}

	// The rest also runs if the spec was refused, because the existing pods still serve.
	result.pods, result.chosenVersion = new(current.State(ctx)), h.chosenVersion(ctx, current)
	result.upgrade.version, result.upgrade.state = current.Version(), current.Upgrade()
	result.update = current.Update(ctx, h.plane.Spec, *result.pods)
	result.verificationErr = current.CheckVerification()
	var connectErr error
	result.access, connectErr = h.connect(ctx, current)
	protectErr := current.ProtectIdentity(ctx)
	manifestsErr := current.CheckManifests(ctx, h.plane.Spec.Hosted)
	return result, cmp.Or(specErr, connectErr, protectErr, current.CheckPort(h.plane.Spec.Hosted), manifestsErr, current.CheckGrowth())
}

// apply applies the spec, and takes the next step of an upgrade. waiting says what that step is waiting for.
func (h hostedBackend) apply(ctx context.Context, current site) (waiting, err error) {
	if err := current.SetOrder(ctx, moveproto.Order{}, nil); err != nil { // clear what a finished move left
		return nil, err
	}
	request, err := tenantRequest(ctx, h.plane)
	if err != nil {
		return nil, err
	}
	settings, err := parseUpgradeSettings(request.Spec.Hosted.Upgrade)
	if err != nil {
		return nil, err
	}
	request, err = h.withUpgrade(ctx, current, request)
	if err != nil {
		return nil, err
	}
	if err := h.checkVersion(ctx, current, request); err != nil {
		return nil, err
	}
	request.Attempt = rollout.AttemptOf(h.plane.NacelleControlPlane)
	if err := current.Apply(ctx, request); err != nil {
		return nil, err
	}
	return h.advanceUpgrade(ctx, current, request, settings)
}

// tenantRequest combines the spec with the endpoint and the network settings that Cluster API provides.
func tenantRequest(ctx context.Context, plane *controlPlane) (tenant.Request, error) {
	endpoint, err := presetEndpoint(ctx, plane)
	if err != nil {
		return tenant.Request{}, err
	}
	request := tenant.Request{Spec: *plane.Spec.DeepCopy(), Endpoint: endpoint}
	request.CannotVerify = plane.Status.Server.Version != "" && plane.Status.Server.Backups.VerifyIntervalSeconds == 0
	if plane.cluster != nil {
		request.Spec.Hosted.Cluster, err = withClusterNetwork(request.Spec.Hosted.Cluster, plane.cluster.Spec.ClusterNetwork)
	}
	return request, err
}

// withClusterNetwork returns the settings with the values from a Cluster's clusterNetwork filled in.
// It returns an error if both set the same thing to different values.
func withClusterNetwork(settings api.ClusterSettings, network clusterv1.ClusterNetwork) (api.ClusterSettings, error) {
	var conflict error
	choose := func(field string, own, ofCluster []string) []string {
		if len(ofCluster) == 0 {
			return own
		}
		if len(own) > 0 && !slices.Equal(own, ofCluster) {
			conflict = condition.New(api.ReasonNetworkMismatch,
				"hosted.cluster.%s is %v, but the Cluster's clusterNetwork says %v; remove one", field, own, ofCluster)
		}
		return ofCluster
	}
	settings.ServiceCIDR = choose("serviceCIDR", settings.ServiceCIDR, network.Services.CIDRBlocks)
	settings.PodCIDR = choose("podCIDR", settings.PodCIDR, network.Pods.CIDRBlocks)
	if domain := network.ServiceDomain; domain != "" {
		settings.ClusterDomain = choose("clusterDomain", []string{cmp.Or(settings.ClusterDomain, domain)}, []string{domain})[0]
	}
	return settings, conflict
}

// connect connects to the API of the pods at a site, with the admin credential that their sidecar publishes.
// Until the sidecar has published one, the result has only the endpoint.
func (h hostedBackend) connect(ctx context.Context, pods site) (access, error) {
	result := access{endpoint: pods.Endpoint()}
	admin, found, err := pods.AdminCredential(ctx)
	if !found {
		return result, err
	}
	address := h.addressToDial(pods, result.endpoint)
	if err := h.cached.tenantAPI.connect(admin.At(address.URL()), h.plane.owner()); err != nil {
		return result, err
	}
	result.outside, result.inCluster = admin.At(result.endpoint.URL()), admin.At(pods.ServiceName().URL())
	return result, nil
}

// addressToDial returns the address at which the operator reaches the pods at a site. It prefers the Service's cluster IP,
// because the outside address may not be reachable from inside the hosting cluster.
func (h hostedBackend) addressToDial(pods site, outside cluster.Endpoint) cluster.Endpoint {
	inside := pods.ServiceIP()
	if h.inPod && pods.cluster == h.cached.local && !inside.IsZero() {
		return inside
	}
	return outside
}

func (h hostedBackend) remove(ctx context.Context, created inventory) (inventory, error) {
	current, err := h.readCurrentSite(ctx)
	if err != nil {
		neverReached := h.plane.placement.Current.Hosting != nil && created.controllerNamespace == "" && !h.plane.wasInitialized()
		if neverReached { // so there is nothing to remove
			return created, nil
		}
		return created, err
	}
	created.controllerNamespace = current.namespace

	var hooksErr error
	created.hooks, hooksErr = removeHookObjects(ctx, current.cluster, api.TargetHosting, created.hooks)
	created, unpublishErr := unpublishKubeconfig(ctx, h.plane, h.cached.local, current.cluster, created)
	othersErr := h.removeFromOtherPlaces(ctx)
	if err := errors.Join(hooksErr, unpublishErr, othersErr); err != nil {
		return created, err
	}
	return created, current.Remove(ctx, h.plane.Spec.Hosted.DeletionPolicy)
}
