// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestARollbackDeletesOnlyThisMovesCopies(t *testing.T) {
	secret := func(name, copiedBy string) *corev1.Secret {
		secret := &corev1.Secret{ObjectMeta: named(name)}
		secret.Annotations = map[string]string{copiedByAnnotation: copiedBy}
		return secret
	}
	there := clusterWith(t, secret("ours", testUID), secret("earlier", "another-move"), secret("theirs", ""))
	objects := []api.MovedObject{movedSecret("ours"), movedSecret("earlier"), movedSecret("theirs"), movedSecret("never-copied")}
	want.NoError(t, scopeBetween(clusterWith(t), there).deleteCopies(t.Context(), objects))

	var left corev1.SecretList
	want.NoError(t, there.List(t.Context(), &left))
	var names []string
	for _, secret := range left.Items {
		names = append(names, secret.Name)
	}
	want.Equal(t, names, []string{"earlier", "theirs"})
}

// A provider destroys the machines of an object that is deleted without clusterctl's annotation.
func TestAnObjectIsMarkedBeforeItIsDeleted(t *testing.T) {
	original := &clusterv1.Cluster{ObjectMeta: named("acme")}
	original.Finalizers = []string{"example.test/provider"}
	original.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
	var atDeletion clusterv1.Cluster
	source := interceptor.NewClient(clusterWith(t, original), interceptor.Funcs{
		Delete: func(ctx context.Context, cluster client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			want.NoError(t, cluster.Get(ctx, client.ObjectKeyFromObject(object), &atDeletion))
			return cluster.Delete(ctx, object, options...)
		},
	})
	want.NoError(t, deleteForMove(t.Context(), source, objectNamed(testNamespace, movedCluster("acme"))))
	want.Equal(t, atDeletion.Annotations, map[string]string{clusterv1.PausedAnnotation: "", clusterctlv1.DeleteForMoveAnnotation: ""})
	want.Equal(t, apierrors.IsNotFound(source.Get(t.Context(), client.ObjectKeyFromObject(original), original)), true)
	// A reconcile that was interrupted deletes the object again, which must succeed.
	want.NoError(t, deleteForMove(t.Context(), source, objectNamed(testNamespace, movedCluster("acme"))))
}

func TestAnObjectOutsideTheNamespaceIsNeverDeleted(t *testing.T) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	source := clusterWith(t, namespace)
	outside := api.MovedObject{APIVersion: "v1", Kind: "Namespace", Name: "other"}
	err := deleteForMove(t.Context(), source, objectNamed(testNamespace, outside))
	want.Error(t, err, "outside the namespace")
	want.NoError(t, source.Get(t.Context(), client.ObjectKeyFromObject(namespace), namespace))
}

// clusterctl doesn't list the Cluster in this test, because the source has no CRD with clusterctl's label. So the move
// drops it from its list.
func TestAnOriginalStaysPausedUntilItsCopyIsDeleted(t *testing.T) {
	original := &clusterv1.Cluster{ObjectMeta: named("acme")}
	source := clusterWith(t, original)
	down := interceptor.NewClient(clusterWith(t), interceptor.Funcs{
		Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			return errors.New("the target is down")
		},
	})
	_, err := scopeBetween(source, down, movedCluster("acme")).pauseSource(t.Context())
	want.Error(t, err, "the target is down")
	want.NoError(t, source.Get(t.Context(), client.ObjectKeyFromObject(original), original))
	want.Equal(t, original.Spec.Paused, new(true))
}
