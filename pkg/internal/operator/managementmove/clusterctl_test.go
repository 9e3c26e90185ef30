// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These tests run clusterctl's real Move, so they show when a new version needs more than the views provide.

// pausedSource returns a cluster with a paused, provisioned Cluster, and a Secret that the Cluster owns.
func pausedSource(t *testing.T) client.Client {
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "clusters.cluster.x-k8s.io", Labels: map[string]string{clusterctlv1.ClusterctlLabel: ""}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: clusterv1.GroupVersion.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: clusterv1.ClusterKind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: clusterv1.GroupVersion.Version, Storage: true}},
		},
	}
	cluster := &clusterv1.Cluster{ObjectMeta: named("acme"), Spec: clusterv1.ClusterSpec{Paused: new(true)}}
	cluster.UID, cluster.Finalizers = "cluster", []string{"example.test/provider"}
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: metav1.ConditionTrue}}
	secret := &corev1.Secret{ObjectMeta: named("owned")}
	secret.UID = "secret"
	secret.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: cluster.Name, UID: cluster.UID},
	}
	return clusterWith(t, crd, cluster, secret)
}

func emptyTarget(t *testing.T) client.Client {
	return clusterWith(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testNamespace}})
}

func TestClusterctlOnlyListsAndCopies(t *testing.T) {
	source, there := pausedSource(t), emptyTarget(t)
	key := client.ObjectKey{Namespace: testNamespace, Name: "acme"}
	var before, after, copied clusterv1.Cluster
	want.NoError(t, source.Get(t.Context(), key, &before))

	for _, target := range []client.Client{nil, there} {
		objects, err := scopeBetween(source, there).runClusterctl(t.Context(), nil, target, nil)
		want.NoError(t, err)
		want.Equal(t, objects, []api.MovedObject{movedCluster("acme"), movedSecret("owned")})
	}

	want.NoError(t, source.Get(t.Context(), key, &after))
	want.Equal(t, after, before)
	want.NoError(t, there.Get(t.Context(), key, &copied))
	want.Equal(t, copied.Spec.Paused, new(true))
}

// patchRecorder collects the body of each patch, without spaces, before it passes the patch on.
type patchRecorder struct {
	client.Client
	patches []string
}

func (r *patchRecorder) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	data, err := patch.Data(object)
	if err != nil {
		return err
	}
	if body := strings.ReplaceAll(string(data), " ", ""); body != "{}" && !slices.Contains(r.patches, body) {
		r.patches = append(r.patches, body)
	}
	return r.Client.Patch(ctx, object, patch, options...)
}

// The views drop these patches, because the move's phases make the same changes. If clusterctl starts to send
// another, a phase must make that change too.
func TestClusterctlSendsOnlyTheExpectedPatches(t *testing.T) {
	ctx, abort := context.WithCancelCause(t.Context())
	defer abort(nil)
	source := readOnlyClient{pausedSource(t)}
	from := &patchRecorder{Client: &sourceView{readOnlyClient: source, namespace: testNamespace, abort: abort}}
	to := &patchRecorder{Client: &targetView{readOnlyClient: source, target: emptyTarget(t), abort: abort}}
	want.NoError(t, newClusterctl(from, nil).ObjectMover().Move(ctx, testNamespace, newClusterctl(to, nil), false))

	want.Equal(t, from.patches, []string{
		`{"spec":{"paused":true}}`,
		`[{"op":"add","path":"/metadata/annotations","value":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}]`,
		`{"metadata":{"finalizers":[]}}`,
	})
	want.Equal(t, to.patches, []string{`{"spec":{"paused":null}}`})
}

func TestTheViewsRefuseUnexpectedWrites(t *testing.T) {
	cluster, secret := readOnlyClient{clusterWith(t)}, &corev1.Secret{ObjectMeta: named("new")}
	from, to := &sourceView{readOnlyClient: cluster}, &targetView{readOnlyClient: cluster, target: emptyTarget(t)}
	for _, err := range []error{
		from.Create(t.Context(), secret), from.Update(t.Context(), secret), from.Status().Update(t.Context(), secret),
		to.Delete(t.Context(), secret), to.DeleteAllOf(t.Context(), secret),
	} {
		want.Equal(t, errors.Is(err, errors.ErrUnsupported), true)
	}
}
