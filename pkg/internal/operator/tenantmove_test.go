// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package operator

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	builtin "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/volumeclaim"
	"github.com/nacelle-k8s/nacelle/test/want"
)

var acme = remote.Owner{Namespace: "fleet", Name: "acme"}

// siteWith returns a fake hosting cluster that holds the objects. The operator has no tenant image for it.
func siteWith(t *testing.T, objects ...client.Object) site {
	t.Helper()
	hosting := fake.NewClientBuilder().
		WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(builtin.Scheme)).
		WithTypeConverters(managedfields.NewDeducedTypeConverter()). // the default ones fail to apply a NetworkPolicy
		WithObjects(objects...).Build()
	return findTenant(t, applier.In(hosting, nil, acme))
}

// findTenant reads the tenant's objects, as the operator does at the start of each reconciliation.
func findTenant(t *testing.T, hosting *applier.Objects) site {
	t.Helper()
	factory, err := tenant.NewFactory(nil)
	want.NoError(t, err)
	place := tenant.Place{Cluster: hosting, Namespace: acme.Namespace, Name: acme.Name}
	found, err := factory.Find(t.Context(), place, &tenant.Cache{}, true)
	want.NoError(t, err)
	return site{Tenant: found, cluster: hosting, namespace: acme.Namespace}
}

// tenantMeta returns the metadata of an object that the operator has created from the tenant chart.
func tenantMeta(name string) metav1.ObjectMeta {
	ownerLabels := acme.Labels()
	ownerLabels["nacelle.io/part"] = "tenant"
	return metav1.ObjectMeta{Namespace: acme.Namespace, Name: name, Labels: ownerLabels}
}

func identitySecret(t *testing.T, id *identity.Identity) *corev1.Secret {
	t.Helper()
	encoded, err := id.Encode()
	want.NoError(t, err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: acme.Namespace, Name: "ncp-acme-identity"},
		Data:       map[string][]byte{identity.SecretKey: encoded},
	}
}

// readyStatefulSet returns a tenant's StatefulSet whose pods are all ready.
func readyStatefulSet(endpoint string, replicas int32) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{
		ObjectMeta: tenantMeta("ncp-acme"),
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas},
		Status:     appsv1.StatefulSetStatus{Replicas: replicas, ReadyReplicas: replicas, UpdatedReplicas: replicas},
	}
	set.Annotations = map[string]string{"nacelle.io/revision": fmt.Sprintf(`{"endpoint": %q}`, endpoint)}
	return set
}

// failingInfrastructure returns a Cluster, and a client that fails after the given number of reads of its infrastructure object.
func failingInfrastructure(answers int) (*clusterv1.Cluster, client.Client) {
	version := schema.GroupVersion{Group: "infrastructure.test", Version: "v1"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	mapper.Add(version.WithKind("TestCluster"), meta.RESTScopeNamespace)
	live := fake.NewClientBuilder().WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{
		Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			answers--
			if answers < 0 {
				return errors.New("the API is down")
			}
			return nil
		},
	}).Build()
	ref := clusterv1.ContractVersionedObjectReference{APIGroup: version.Group, Kind: "TestCluster", Name: acme.Name}
	return &clusterv1.Cluster{Spec: clusterv1.ClusterSpec{InfrastructureRef: ref}}, live
}

// Preparing the target reads the infrastructure object twice: to check the spec, and to create the new pod.
func TestAMoveCopiesNoKeysAfterAnError(t *testing.T) {
	id, err := identity.New(time.Now())
	want.NoError(t, err)
	for _, test := range []struct {
		name    string
		answers int
		stopsAt string
		copied  bool
	}{
		{"the first read fails", 0, "the API is down", false},
		{"the second read fails", 1, "the API is down", false},
		{"no read fails", 2, "has no image", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			plane := &controlPlane{NacelleControlPlane: &api.NacelleControlPlane{}}
			plane.Spec.Hosted.Endpoint, plane.Spec.Move.Address = "acme.test:6443", "new.test:6443"
			plane.cluster, plane.client = failingInfrastructure(test.answers)
			m := tenantMove{
				hostedBackend: hostedBackend{plane: plane},
				source:        moveSide{site: siteWith(t, identitySecret(t, id), readyStatefulSet("acme.test:6443", 1))},
				target:        moveSide{site: siteWith(t)},
			}
			_, err := m.prepareTarget(t.Context(), placement.Move{ID: "move", Identity: id.ID, Epoch: 1})
			want.Error(t, err, test.stopsAt)
			there, err := m.target.Identity(t.Context())
			want.NoError(t, err)
			copied := there != nil
			if copied != test.copied {
				t.Errorf("the target has the keys: %t, want %t", copied, test.copied)
			}
		})
	}
}

func TestAMoveWaitsForAnEarlierVolumeToGrow(t *testing.T) {
	id, err := identity.New(time.Now())
	want.NoError(t, err)
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: tenantMeta(volumeclaim.Name("ncp-acme", 0))}
	claim.Spec.VolumeName, claim.Status.Phase = "earlier", corev1.ClaimBound
	claim.Status.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("8Gi")}
	claim.Spec.Resources.Requests = claim.Status.Capacity
	plane := &controlPlane{NacelleControlPlane: &api.NacelleControlPlane{}}
	plane.Spec.Version, plane.Spec.Hosted.Image, plane.Spec.Hosted.Storage.Size = "v1.37.0", "example.test/nacelle:1", "16Gi"
	plane.Spec.Hosted.Endpoint, plane.Spec.Move.Address = "acme.test:6443", "new.test:6443"
	plane.cluster, plane.client = failingInfrastructure(2)
	source := readyStatefulSet("acme.test:6443", 1)
	source.Annotations["nacelle.io/revision"] = `{"endpoint": "acme.test:6443", "version": "v1.37.0"}`
	m := tenantMove{
		hostedBackend: hostedBackend{plane: plane},
		source:        moveSide{site: siteWith(t, identitySecret(t, id), source)},
		target:        moveSide{site: siteWith(t, claim)},
	}
	_, err = m.prepareTarget(t.Context(), placement.Move{ID: "move", Identity: id.ID, Epoch: 1})
	want.Error(t, err, "waiting for the volume in the target cluster: claim data-ncp-acme-0 is growing from 8Gi to 16Gi")
}
