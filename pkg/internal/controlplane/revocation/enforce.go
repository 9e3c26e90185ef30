package revocation

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

var errRevoked = errors.New("this kubeconfig was revoked; ask the cluster's admin for a new one")

// openRequest is a running request, which end cancels.
type openRequest struct {
	cert *x509.Certificate
	end  context.CancelCauseFunc
}

// Enforce responds with 401 to a request whose client certificate is revoked, and ends a request whose certificate is
// revoked while it runs. It must come before authentication, so that impersonation can't hide the real client.
func (s *Store) Enforce(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 || cluster.IsSystemName(r.TLS.PeerCertificates[0].Subject.CommonName) {
			next.ServeHTTP(w, r)
			return
		}
		ctx, end := context.WithCancelCause(r.Context())
		defer end(nil)
		request := &openRequest{cert: r.TLS.PeerCertificates[0], end: end}
		if !s.admit(request) {
			refusal := responsewriters.ErrorToAPIStatus(apierrors.NewUnauthorized(errRevoked.Error()))
			responsewriters.WriteRawJSON(http.StatusUnauthorized, refusal, w)
			return
		}
		defer s.forget(request)
		if r.Header.Get("Upgrade") != "" {
			w = responsewriter.WrapForHTTP1Or2(upgradeWriter{w, ctx})
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// admit records the request as open, unless its certificate is revoked.
func (s *Store) admit(request *openRequest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isRevoked(request.cert) {
		return false
	}
	s.open[request] = struct{}{}
	return true
}

func (s *Store) forget(request *openRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, request)
}

// isRevoked must be called with s.mu held.
func (s *Store) isRevoked(cert *x509.Certificate) bool {
	return slices.ContainsFunc(s.byUser[cert.Subject.CommonName], func(entry Entry) bool { return entry.covers(cert) })
}

// upgradeWriter closes the connection of an exec, an attach or a port-forward when its certificate is revoked. Those take
// the connection over from the HTTP server, and don't notice that the request's context has ended.
type upgradeWriter struct {
	http.ResponseWriter
	request context.Context
}

func (u upgradeWriter) Unwrap() http.ResponseWriter { return u.ResponseWriter }

func (u upgradeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err == nil {
		context.AfterFunc(u.request, func() {
			if errors.Is(context.Cause(u.request), errRevoked) {
				_ = conn.Close() // the client may have closed it already
			}
		})
	}
	return conn, buffered, err
}
