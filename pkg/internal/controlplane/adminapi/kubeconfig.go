package adminapi

import (
	"context"
	"crypto"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"k8s.io/apiserver/pkg/audit"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/revocation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	// DefaultLifetime is that of a user's certificate without --ttl.
	DefaultLifetime = 24 * time.Hour
	maxGroups       = 32
)

// issued is the response to a request for a user's kubeconfig.
type issued struct {
	// Kubeconfig is complete, except for the private key.
	Kubeconfig string `json:"kubeconfig"`
	// Certificate is the user's, in PEM.
	Certificate string `json:"certificate"`
}

// IssueKubeconfig creates a key, has the server certify its public half for user, and returns a kubeconfig with both.
// If user has no lifetime, the server chooses it.
func IssueKubeconfig(ctx context.Context, client kubernetes.Interface, user pki.Spec) ([]byte, error) {
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	private, err := pki.EncodeKey(key)
	if err != nil {
		return nil, err
	}
	public, err := pki.EncodePublicKey(key)
	if err != nil {
		return nil, err
	}
	query := url.Values{"user": {user.User}, "group": user.Groups}
	if user.Lifetime != 0 {
		query.Set("ttl", user.Lifetime.String())
	}
	answer, err := send[issued](ctx, client, call{method: http.MethodPost, path: cluster.KubeconfigPath, query: query, body: public})
	if err != nil {
		return nil, err
	}
	leaf, err := pki.ParseLeaf(append([]byte(answer.Certificate), private...))
	if err != nil {
		return nil, fmt.Errorf("reading the server's answer: %w", err)
	}
	return kubeconfig.WithUser([]byte(answer.Kubeconfig), leaf)
}

func (s *Server) serveKubeconfig(w http.ResponseWriter, r *http.Request) error {
	user, err := s.parseUser(r.URL.Query())
	if err != nil {
		return err
	}
	key, err := readPublicKey(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), etcdTimeout)
	defer cancel()
	revoked, err := s.Revocations.List(ctx)
	if err != nil {
		return explainEtcd(err)
	}
	signer, err := s.Run.Read(rundir.UserCA)
	if err != nil {
		return err
	}
	ca, err := pki.ParseCA(signer, signer)
	if err != nil {
		return err
	}
	leaf, err := ca.Certify(user, key, revoked.IssueTime(user.User, time.Now()))
	if err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	admin, err := os.ReadFile(s.AdminKubeconfig)
	if err != nil {
		return err
	}
	withoutKey, err := kubeconfig.WithUser(admin, leaf)
	if err != nil {
		return err
	}
	audit.AddAuditAnnotation(ctx, serialAnnotation, pki.Serial(leaf.Cert))
	return respond(w, issued{Kubeconfig: string(withoutKey), Certificate: string(leaf.CertPEM)})
}

// parseUser returns the certificate that query asks for. It refuses one that couldn't be revoked or would bypass RBAC.
func (s *Server) parseUser(query url.Values) (pki.Spec, error) {
	user := pki.Spec{User: query.Get("user"), Groups: query["group"], Lifetime: min(DefaultLifetime, s.MaxLifetime)}
	if len(user.Groups) > maxGroups {
		return user, refuse(http.StatusBadRequest, "from afar, a kubeconfig can have at most %d groups", maxGroups)
	}
	for i, name := range append([]string{user.User}, user.Groups...) {
		if _, err := config.Text(name); err != nil || name == "" || len(name) > revocation.MaxNameLength {
			return user, refuse(http.StatusBadRequest,
				"the name of a user or a group must have 1 to %d bytes, and no control character", revocation.MaxNameLength)
		}
		if cluster.IsSystemName(name) || i == 0 && name == cluster.AdminUser {
			return user, refuse(http.StatusForbidden, "the name %q is reserved for the cluster itself, and can't be issued from afar\n"+
				"Choose another name, and bind a role to it", name)
		}
	}
	if query.Has("ttl") {
		var err error
		if user.Lifetime, err = config.Duration(time.Second)(query.Get("ttl")); err != nil {
			return user, refuse(http.StatusBadRequest, "ttl: %w", err)
		}
	}
	if user.Lifetime > s.MaxLifetime {
		return user, refuse(http.StatusForbidden, "from afar, --ttl can be at most %s, which is the server's --cert-lifetime", s.MaxLifetime)
	}
	return user, nil
}

func readPublicKey(r *http.Request) (crypto.PublicKey, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	keys, err := keyutil.ParsePublicKeysPEM(body)
	if err != nil || len(keys) != 1 {
		return nil, refuse(http.StatusBadRequest, "the request's body must be one public key in PEM")
	}
	return keys[0], nil
}
