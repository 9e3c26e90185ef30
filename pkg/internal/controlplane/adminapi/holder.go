package adminapi

import (
	"crypto/x509"
	"net/http"
	"slices"

	"k8s.io/apiserver/pkg/authentication/user"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
)

// csrSerialBits is the size of the serial numbers that kube-controller-manager gives certificates. Those of Nacelle, in
// every release, have 20 bytes.
const csrSerialBits = 128

// ForIdentityHolders restricts a handler to clients whose certificate can only have been made with the CA's key: one in
// the group system:masters that is not from the CSR API. The sidecar and the commands on the server's machine have such
// a certificate. It looks at the connection and not at the request's user, which the admin can impersonate.
func (s *Server) ForIdentityHolders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			cert := r.TLS.PeerCertificates[0]
			// An admission plugin keeps that group out of CSRs, but an upstream flag can turn it off.
			isMaster := slices.Contains(cert.Subject.Organization, user.SystemPrivilegedGroup) && cert.SerialNumber.BitLen() > csrSerialBits
			// A request with a valid token gets here whatever its certificate is.
			if isMaster && s.verifyClient(cert) == nil {
				next.ServeHTTP(w, r)
				return
			}
		}
		http.Error(w, "this path is only for the control plane's own parts\nTo save a backup, use `nacelle snapshot save`",
			http.StatusForbidden)
	})
}

// verifyClient checks that cert is a client certificate that the API accepts now, unless it is revoked.
func (s *Server) verifyClient(cert *x509.Certificate) error {
	cas, err := certutil.NewPool(s.Run.Path(rundir.ClusterCAs))
	if err != nil {
		return err
	}
	_, err = cert.Verify(x509.VerifyOptions{Roots: cas, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}
