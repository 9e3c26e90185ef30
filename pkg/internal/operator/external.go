package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/access"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// cleanupPatience is how long a deletion waits for a cluster that may be gone for good.
const cleanupPatience = 2 * time.Minute

// external is any cluster that a kubeconfig leads to.
type external struct{ *pass }

func (e external) configure(ctx context.Context) error {
	e.plane.Status.ControllerNamespace = e.plane.Namespace
	own, err := e.recall(ctx)
	if err != nil {
		return err
	}
	own, credentialErr := e.refresh(ctx, own)
	if own.Server == "" {
		return credentialErr
	}
	if err := e.served.use(own, e.owner); err != nil {
		return err
	}
	// The kubeconfig keeps its own server. Only workers are sent to a given endpoint.
	e.outside, e.inCluster = own, own
	if e.endpoint, err = e.givenEndpoint(ctx); err == nil && e.endpoint.IsZero() {
		e.endpoint, err = endpointOf(own.Server)
	}
	return cmp.Or(credentialErr, err)
}

// refresh returns the best credential that there is, also with an error.
func (e external) refresh(ctx context.Context, own access.Credential) (access.Credential, error) {
	given, givenErr := e.kubeconfigIn(ctx, e.plane.Spec.External.KubeconfigSecret)
	usable := own.Server != "" && !e.rejected()
	switch {
	case givenErr == nil && own.Server != "" && given.Server != own.Server:
		givenErr = problem.New("KubeconfigRefused", "the kubeconfig now leads to %s, not to %s; make a new control plane for another cluster", given.Server, own.Server)
	case givenErr == nil && (!usable || digestOf(given) != e.issuedFrom):
		swapped, err := e.swap(ctx, given)
		if err == nil {
			e.issuedFrom = digestOf(given)
			return swapped, nil
		}
		givenErr = problem.New("SwapFailed", "swapping the kubeconfig for a credential of the operator's own: %w", err)
	case usable && apierrors.IsNotFound(givenErr):
		givenErr = nil
	}
	if !usable || !access.Due(own.Token, e.tokenRenewal, time.Now()) {
		return own, givenErr
	}
	if err := e.served.use(own, e.owner); err != nil {
		return own, err
	}
	token, err := e.owner.Admin().Token(ctx, e.served, e.tokenRenewal)
	if err != nil {
		return own, problem.New("RenewalFailed", "renewing the credential: %w", err)
	}
	return own.WithToken(token), givenErr
}

func digestOf(c access.Credential) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, []string{c.Server, c.ServerName, c.Proxy, c.CA, c.Token, c.Cert})))
}

func (e external) swap(ctx context.Context, given access.Credential) (access.Credential, error) {
	admin, err := given.Connect()
	if err != nil {
		return given, err
	}
	defer admin.Close()
	if err := e.owner.GrantAdmin(ctx, admin); err != nil {
		return given, err
	}
	token, err := e.owner.Admin().Token(ctx, admin, e.tokenRenewal)
	return given.WithToken(token), err
}

// workersCA is the cluster's own, also where a kubeconfig trusts a public one.
func (p *pass) workersCA(ctx context.Context) (string, error) {
	if p.outside.CA != "" {
		return p.outside.CA, nil
	}
	return rootCA(ctx, p.served, metav1.NamespaceSystem)
}

// endpointOf reads a kubeconfig's server, whose port is that of HTTPS unless it says otherwise.
func endpointOf(server string) (cluster.Endpoint, error) {
	parsed, err := url.Parse(server)
	if err != nil {
		return cluster.Endpoint{}, err
	}
	port, err := strconv.ParseInt(cmp.Or(parsed.Port(), "443"), 10, 32)
	if err != nil {
		return cluster.Endpoint{}, err
	}
	return endpointAt(parsed.Hostname(), port)
}

func (e external) remove(ctx context.Context) error {
	if err := e.removeHooks(ctx, api.TargetHosting); err != nil {
		return err
	}
	own, err := e.recall(ctx)
	if err != nil {
		return err
	}
	if own.Server == "" || e.rejected() {
		given, err := e.kubeconfigIn(ctx, e.plane.Spec.External.KubeconfigSecret)
		// Without an endpoint, no swap ever succeeded.
		if own = given; err != nil || e.plane.Status.Endpoint == "" {
			return nil //nolint:nilerr // there is no way in
		}
	}
	if err = e.served.use(own, e.owner); err == nil {
		err = e.leaveServed(ctx)
	}
	if err == nil {
		err = e.owner.RevokeAdmin(ctx, e.served)
	}
	if err == nil || apierrors.IsUnauthorized(err) || e.outOfPatience() {
		return nil
	}
	return problem.New("CleanupFailed", "trying for %s to remove what the operator made in the cluster: %w", cleanupPatience, err)
}

// leaveServed removes what hooks and addJoinObjects made in a cluster that lives on.
func (p *pass) leaveServed(ctx context.Context) error {
	if _, err := p.served.Probe(ctx); err != nil {
		return err
	}
	return errors.Join(p.removeHooks(ctx, api.TargetTenant), p.served.objects.Prune(ctx, joinPart, "", joinKinds, nil))
}

func (p *pass) outOfPatience() bool {
	if time.Since(p.plane.DeletionTimestamp.Time) < cleanupPatience {
		return false
	}
	logging.Log().Info("Gave up removing a deleted control plane's objects from its cluster", "namespace", p.plane.Namespace, "name", p.plane.Name)
	return true
}
