// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"errors"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	testNamespace = "fleet"
	testUID       = "0123456789"
)

// named returns the metadata of an object in the namespace that is being moved.
func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: testNamespace, Name: name}
}

func testScheme(t *testing.T) *runtime.Scheme {
	scheme := runtime.NewScheme()
	want.NoError(t, errors.Join(
		builtin.AddToScheme(scheme), api.AddToScheme(scheme), clusterv1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	return scheme
}

// clusterWith returns a fake cluster that holds the objects.
func clusterWith(t *testing.T, objects ...client.Object) client.WithWatch {
	scheme := testScheme(t)
	return fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).
		WithStatusSubresource(&api.NacelleMove{}).WithObjects(objects...).Build()
}

// newMove returns a move whose target's kubeconfig doesn't exist, so any phase that connects to the target is blocked.
func newMove(status api.MoveStatus) *api.NacelleMove {
	move := &api.NacelleMove{ObjectMeta: named("out"), Spec: api.MoveSpec{Target: api.MoveTarget{Cluster: "absent"}}, Status: status}
	move.UID = testUID
	return move
}

// scopeBetween returns a scope that is already connected to its target.
func scopeBetween(source, destination client.Client, objects ...api.MovedObject) *scope {
	move := newMove(api.MoveStatus{Objects: objects})
	mover := &Mover{Source: source, Allowed: []string{testNamespace}, Interval: time.Minute}
	return &scope{Mover: mover, move: move, stored: move.DeepCopy(), target: &target{Client: destination}}
}

func movedCluster(name string) api.MovedObject {
	return api.MovedObject{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: name}
}

func movedSecret(name string) api.MovedObject {
	return api.MovedObject{APIVersion: "v1", Kind: "Secret", Name: name}
}
