// Package tenant manages the objects of a Hosted control plane in one namespace of one hosting cluster. It renders them
// from the tenant Helm chart, checks them before it replaces a running pod, and reports the pods' state.
// The operator's Hosted backend uses it.
package tenant

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/chart"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

const tenantPart applier.Part = "tenant"

var (
	statefulSetKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	accountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	// chartKinds lists every kind that the chart creates, in the order of their removal. The ServiceAccount is last,
	// because it shows that the data in the namespace belongs to this control plane; see ownsData.
	chartKinds = []schema.GroupKind{
		cronJobKind,
		statefulSetKind, {Kind: "Service"}, {Kind: "ConfigMap"}, {Kind: "Secret"},
		{Group: rbacv1.GroupName, Kind: "Role"}, {Group: rbacv1.GroupName, Kind: "RoleBinding"},
		{Group: "policy", Kind: "PodDisruptionBudget"},
		{Group: "networking.k8s.io", Kind: "NetworkPolicy"}, {Group: "networking.k8s.io", Kind: "Ingress"},
		{Group: "gateway.networking.k8s.io", Kind: "TLSRoute"},
		{Group: "monitoring.coreos.com", Kind: "ServiceMonitor"}, {Group: "monitoring.coreos.com", Kind: "PrometheusRule"},
		accountKind,
	}
)

// Factory holds what all tenants share: the parsed chart, and the images.
type Factory struct {
	// images maps each known Kubernetes version to its image.
	images map[string]string
	// ownVersion is the operator's version of Kubernetes, in the form of spec.version.
	ownVersion string
	// rendering lets one tenant render at a time. Rendering needs only CPU, so doing more at once would only use more memory.
	rendering sync.Mutex
	chart     *chart.Chart
	// defaultSize is the chart's storage.size.
	defaultSize api.Size
}

// NewFactory loads the chart. images maps each Kubernetes version to its image.
func NewFactory(images map[string]string) (*Factory, error) {
	tenantChart, err := chart.Tenant()
	if err != nil {
		return nil, err
	}
	size, err := defaultStorageSize()
	if err != nil {
		return nil, err
	}
	return &Factory{images: images, ownVersion: version.WithoutSuffix(version.Kubernetes), chart: tenantChart, defaultSize: size}, nil
}

// Place is a control plane's name, and the namespace and cluster that its pods are in.
type Place struct {
	Cluster         *applier.Objects
	Namespace, Name string
}

// Request is the desired state of a tenant's objects.
type Request struct {
	Spec api.ControlPlaneSpec
	// Endpoint is the endpoint from spec.controlPlaneEndpoint or from Cluster API, or zero if there is none.
	Endpoint cluster.Endpoint
	// CannotVerify means that the running servers know nothing of the verification of backups.
	CannotVerify bool
	// MoveOrder is set for the target of a tenant move. It makes the pod fetch its data from the source.
	MoveOrder moveproto.Order
	// Upgrade is the state of the upgrade to apply.
	Upgrade Upgrade

	// initialSize is the result of planStorage.
	initialSize api.Size
	// Attempt is set while a NacelleRollout tries a new image on the tenant, or takes it back.
	Attempt Attempt
}

// Cache holds results that can be reused from one reconciliation of a tenant to the next.
type Cache struct {
	// values are the last chart values that were rendered, and rendered is the result as JSON.
	values, rendered []byte
	// template says whether the chart would render other pods.
	template templateCheck
	// prunedTo lists the objects that the last prune kept.
	prunedTo []applier.Ref
	// storageChanged means that the StatefulSet was deleted because the spec asks for other storage.
	storageChanged bool
}

// Tenant holds a control plane's objects as they were read in one reconciliation, and has the methods that change them.
type Tenant struct {
	factory *Factory
	cluster *applier.Objects
	cache   *Cache
	release chart.Release
	// initialized means that the control plane has served before, and so must have data.
	initialized bool

	// Each of these is nil while it does not exist. last is the revision that is stored on the StatefulSet.
	statefulSet *appsv1.StatefulSet
	service     *corev1.Service
	last        *revision
	// growthErr is the result of growVolumes in the last Apply.
	growthErr error
	// verificationErr is the result of applyVerification in the last Apply.
	verificationErr error
	// knownIdentity is nil until KnownIdentity is first called.
	knownIdentity func() (*identity.Identity, error)
}

// Find reads a control plane's Service and StatefulSet. It is not an error if they don't exist.
func (f *Factory) Find(ctx context.Context, place Place, cache *Cache, initialized bool) (*Tenant, error) {
	// The prefix keeps the chart's Secret NAME-kubeconfig from having the same name as Cluster API's.
	release := chart.Release{Name: "ncp-" + place.Name, Namespace: place.Namespace, Service: applier.FieldManager}
	t := &Tenant{factory: f, cluster: place.Cluster, cache: cache, release: release, initialized: initialized}
	return t, t.read(ctx)
}

func (t *Tenant) read(ctx context.Context) (err error) {
	t.service, err = getOwned[corev1.Service](ctx, t, "")
	if err != nil {
		return err
	}
	t.statefulSet, err = getOwned[appsv1.StatefulSet](ctx, t, "")
	if t.statefulSet != nil {
		t.last = revisionOf(t.statefulSet)
	}
	return err
}

// key returns the name of one of the tenant's objects, which is the release's name and a suffix.
func (t *Tenant) key(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: t.release.Namespace, Name: t.release.Name + suffix}
}

// getOwned reads one of the tenant's objects. It returns nil if the object does not exist or belongs to someone else.
func getOwned[T any, P interface {
	*T
	client.Object
}](ctx context.Context, t *Tenant, suffix string) (P, error) {
	object := P(new(T))
	if err := t.cluster.Get(ctx, t.key(suffix), object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if !t.cluster.Owns(tenantPart, object) {
		return nil, nil
	}
	return object, nil
}

// Exists reports whether there is a StatefulSet that the operator created.
func (t *Tenant) Exists() bool { return t.last != nil }

// KnownIdentity is like Identity, but reads the Secret only once in a reconciliation. The caller must not change the result.
func (t *Tenant) KnownIdentity(ctx context.Context) (*identity.Identity, error) {
	if t.knownIdentity == nil {
		t.knownIdentity = sync.OnceValues(func() (*identity.Identity, error) { return t.Identity(ctx) })
	}
	return t.knownIdentity()
}

// AdminCredential returns the admin credential that the sidecar publishes. It takes only keys and certificates from it, and
// no server or proxy address, because the user chooses the image that writes the Secret.
func (t *Tenant) AdminCredential(ctx context.Context) (admin remote.Credential, found bool, err error) {
	secret, err := getOwned[corev1.Secret](ctx, t, "-kubeconfig")
	if secret == nil || len(secret.Data["kubeconfig"]) == 0 {
		return admin, false, err
	}
	published, err := remote.Parse(secret.Data["kubeconfig"])
	return remote.Credential{CA: published.CA, Cert: published.Cert, Key: published.Key}, err == nil, err
}
