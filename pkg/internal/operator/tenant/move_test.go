// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package tenant

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/applier"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/remote"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAMovedIdentityIsProtectedFromTheStart(t *testing.T) {
	there := applier.In(fake.NewClientBuilder().Build(), nil, remote.Owner{Namespace: "fleet", Name: "acme"})
	tenant, err := new(Factory).Find(t.Context(), Place{Cluster: there, Namespace: "pods", Name: "acme"}, &Cache{}, true)
	want.NoError(t, err)
	want.NoError(t, tenant.StoreIdentity(t.Context(), identity.Identity{ID: "acme"}, 1))
	var secret corev1.Secret
	want.NoError(t, there.Get(t.Context(), tenant.key("-identity"), &secret))
	want.Equal(t, secret.Annotations["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false")
}
