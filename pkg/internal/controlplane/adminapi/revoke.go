package adminapi

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apiserver/pkg/audit"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/revocation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// RevokeUser revokes every certificate that the user has been issued so far.
func RevokeUser(ctx context.Context, client kubernetes.Interface, user string) error {
	return revoke(ctx, client, user, nil)
}

// RevokeCertificate revokes one certificate.
func RevokeCertificate(ctx context.Context, client kubernetes.Interface, cert *x509.Certificate) error {
	return revoke(ctx, client, cert.Subject.CommonName, pki.EncodeCerts(cert))
}

func revoke(ctx context.Context, client kubernetes.Interface, user string, cert []byte) error {
	_, err := send[revocation.List](ctx, client,
		call{method: http.MethodPost, path: cluster.RevocationsPath, query: url.Values{"user": {user}}, body: cert})
	return err
}

// Revocations returns what has been revoked.
func Revocations(ctx context.Context, client kubernetes.Interface) (revocation.List, error) {
	return send[revocation.List](ctx, client, call{method: http.MethodGet, path: cluster.RevocationsPath})
}

func (s *Server) serveRevocations(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), etcdTimeout)
	defer cancel()
	list, err := s.Revocations.List(ctx)
	if err != nil {
		return explainEtcd(err)
	}
	return respond(w, list)
}

// serveRevoke revokes the certificate in the body, or without one, all those of the user.
func (s *Server) serveRevoke(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	entry, err := s.newEntry(r.URL.Query().Get("user"), body)
	if err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	if entry.Serial != "" {
		audit.AddAuditAnnotation(r.Context(), serialAnnotation, entry.Serial)
	}
	id, err := backup.ReadIdentity(s.Run)
	if err != nil {
		return err
	}
	// Users may revoke themselves. That ends their own request, perhaps before etcd has answered the write.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), etcdTimeout)
	defer cancel()
	list, err := s.Revocations.Add(ctx, entry, id.ClusterCAs[0].Created)
	if errors.Is(err, revocation.ErrFull) {
		return refusal{http.StatusConflict, err}
	} else if err != nil {
		return explainEtcd(err)
	}
	return respond(w, list)
}

func (s *Server) newEntry(user string, certPEM []byte) (revocation.Entry, error) {
	if len(certPEM) == 0 {
		return revocation.OfUser(user, time.Now())
	}
	certs, err := pki.ParseCerts(certPEM)
	if err != nil {
		return revocation.Entry{}, err
	}
	if name := certs[0].Subject.CommonName; name != user { // the audit log would name the wrong user
		return revocation.Entry{}, fmt.Errorf("the certificate is for the user %q, and not for %q", name, user)
	}
	if err := s.verifyClient(certs[0]); err != nil {
		return revocation.Entry{}, fmt.Errorf("nothing was revoked, as this cluster doesn't accept that certificate anyway: %w", err)
	}
	return revocation.OfCertificate(certs[0], time.Now())
}

func explainEtcd(err error) error {
	return fmt.Errorf("the list of revocations is unavailable: %w\nSee `nacelle status`, and then run this again", err)
}
