package apiserver

import (
	"context"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

// admins shuts out those that were revoked. Deleting their binding isn't
// enough: an intruder can have made another, and open watches would go on.
type admins struct {
	mu      sync.Mutex
	byGroup map[string]standing
}

// standing is a context that ends when its group is revoked.
type standing struct {
	context.Context
	revoke context.CancelFunc
}

func (a *admins) of(group string) standing {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byGroup == nil {
		a.byGroup = map[string]standing{}
	}
	if _, known := a.byGroup[group]; !known {
		ctx, revoke := context.WithCancel(context.Background())
		a.byGroup[group] = standing{ctx, revoke}
	}
	return a.byGroup[group]
}

// known is for groups from certificates that nobody has verified yet, which must not make the map grow.
func (a *admins) known(group string) (standing, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	found, known := a.byGroup[group]
	return found, known
}

func (a *admins) update(groups identity.Admin) {
	a.of(groups.Group)
	for _, group := range groups.Revoked {
		a.of(group).revoke()
	}
}

// guard goes before authentication, so that impersonation can't hide who asks.
func (a *admins) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var groups []string
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			groups = r.TLS.PeerCertificates[0].Subject.Organization
		}
		for _, group := range groups {
			if admin, known := a.known(group); known && admin.Err() != nil {
				refusal := apierrors.NewUnauthorized("this admin kubeconfig was revoked; get the new one with `nacelle kubeconfig`")
				responsewriters.ErrorNegotiated(refusal, legacyscheme.Codecs, corev1.SchemeGroupVersion, w, r)
				return
			} else if known {
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				defer context.AfterFunc(admin, cancel)()
				r = r.WithContext(ctx)
			}
		}
		next.ServeHTTP(w, r)
	})
}
