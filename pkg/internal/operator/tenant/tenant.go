// Package tenant runs a Hosted control plane's pods, from the tenant chart.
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
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/chart"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/owned"
)

const part owned.Part = "tenant"

var (
	statefulSetKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	accountKind     = schema.GroupKind{Kind: "ServiceAccount"}
	// chartKinds are all that the chart makes. The account is removed last, as it is the mark of a claim on the data.
	chartKinds = []schema.GroupKind{
		statefulSetKind, {Kind: "Service"}, {Kind: "ConfigMap"}, {Kind: "Secret"},
		{Group: rbacv1.GroupName, Kind: "Role"}, {Group: rbacv1.GroupName, Kind: "RoleBinding"},
		{Group: "policy", Kind: "PodDisruptionBudget"},
		{Group: "networking.k8s.io", Kind: "NetworkPolicy"}, {Group: "networking.k8s.io", Kind: "Ingress"},
		{Group: "gateway.networking.k8s.io", Kind: "TLSRoute"},
		{Group: "monitoring.coreos.com", Kind: "ServiceMonitor"}, {Group: "monitoring.coreos.com", Kind: "PrometheusRule"},
		accountKind,
	}
)

// Factory is what all tenants share.
type Factory struct {
	// images has one for each known Kubernetes version.
	images map[string]string
	// Rendering only computes, so more at once would only take more memory.
	rendering sync.Mutex
	chart     *chart.Chart
}

// NewFactory takes the image of each Kubernetes version.
func NewFactory(images map[string]string) (*Factory, error) {
	tenantChart, err := chart.Tenant()
	return &Factory{images: images, chart: tenantChart}, err
}

// Place is where a control plane's pods are.
type Place struct {
	Cluster         *owned.Objects
	Namespace, Name string
}

// Request is what the pods should be.
type Request struct {
	Spec api.ControlPlaneSpec
	// Endpoint is zero unless it was chosen beforehand.
	Endpoint cluster.Endpoint
	// Arrival is zero unless the pods are to fetch their data from another cluster.
	Arrival cluster.MoveOrder
}

// Memory saves work from one look at a tenant to the next.
type Memory struct {
	values, rendered []byte
	prunedTo         []owned.Ref
}

// Tenant is one look at a control plane's objects.
type Tenant struct {
	factory *Factory
	cluster *owned.Objects
	memory  *Memory
	release chart.Release
	// founded means that the control plane has had data.
	founded bool

	// These are nil while they don't exist.
	statefulSet *appsv1.StatefulSet
	service     *corev1.Service
	last        *revision
}

// Find reads what there is.
func (f *Factory) Find(ctx context.Context, place Place, memory *Memory, founded bool) (*Tenant, error) {
	// The prefix keeps the chart's NAME-kubeconfig apart from Cluster API's.
	release := chart.Release{Name: "ncp-" + place.Name, Namespace: place.Namespace, Service: owned.FieldManager}
	t := &Tenant{factory: f, cluster: place.Cluster, memory: memory, release: release, founded: founded}
	return t, t.read(ctx)
}

func (t *Tenant) read(ctx context.Context) (err error) {
	if t.service, err = own[corev1.Service](ctx, t, ""); err != nil {
		return err
	}
	if t.statefulSet, err = own[appsv1.StatefulSet](ctx, t, ""); t.statefulSet != nil {
		t.last = revisionOf(t.statefulSet)
	}
	return err
}

func (t *Tenant) key(suffix string) client.ObjectKey {
	return client.ObjectKey{Namespace: t.release.Namespace, Name: t.release.Name + suffix}
}

// own returns one of the tenant's objects, or nil.
func own[T any, P interface {
	*T
	client.Object
}](ctx context.Context, t *Tenant, suffix string) (P, error) {
	object := P(new(T))
	if err := t.cluster.Get(ctx, t.key(suffix), object); err != nil || !t.cluster.Owns(part, object) {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Exists reports whether there is a StatefulSet that the operator made.
func (t *Tenant) Exists() bool { return t.last != nil }

// Admin returns the credential that the sidecar publishes. The pod's image is the user's, so only keys and certificates are taken from it.
func (t *Tenant) Admin(ctx context.Context) (admin access.Credential, found bool, err error) {
	secret, err := own[corev1.Secret](ctx, t, "-kubeconfig")
	if secret == nil || len(secret.Data["kubeconfig"]) == 0 {
		return admin, false, err
	}
	published, err := access.Parse(secret.Data["kubeconfig"])
	return access.Credential{CA: published.CA, Cert: published.Cert, Key: published.Key}, err == nil, err
}
