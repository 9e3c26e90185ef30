package join

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
)

const (
	requestTimeout = 8 * time.Second
	// A token that another tool has only just stored is signed a moment later.
	signatureGrace = 3 * time.Second
	// Node certificates are backdated by 5 minutes; the rest allows for the time that measuring takes.
	maxClockSkew = 5*time.Minute + 15*time.Second
	// Kubernetes supports kubelets this many minor versions behind the API server, and none ahead.
	maxMinorsBehind = 3
)

// discovered is a cluster that has proved itself, and a client that holds the token.
type discovered struct {
	caBundle []byte
	client   kubernetes.Interface
	settings cluster.Settings
	version  string
}

// discover sends the token only after the server has shown both that it knows
// the token and that it has a certificate from a pinned CA.
func (c *Config) discover(ctx context.Context) (*discovered, error) {
	bootstrapToken, err := c.loadToken()
	if err != nil {
		return nil, err
	}
	if len(c.Pins) == 0 {
		return nil, errors.New("--ca-hash is needed to tell the cluster from an impostor; `nacelle token create` on the server prints the whole line")
	}
	claimed, err := c.fetchUnverified(ctx, bootstrapToken)
	if err != nil {
		return nil, err
	}
	// Only the pinned CAs are trusted at first: anyone with the token could have added others.
	pinned := slices.DeleteFunc(slices.Clone(claimed.CAs), func(ca *x509.Certificate) bool { return !slices.Contains(c.Pins, pki.Pin(ca)) })
	if len(pinned) == 0 {
		return nil, fmt.Errorf("the CA at %s does not match --ca-hash, so this is another cluster or the hash is wrong\nCopy the line again from `nacelle token create` on the server", c.Endpoint)
	}
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: c.Endpoint.URL(), Timeout: requestTimeout, BearerToken: bootstrapToken.Reveal(),
		TLSClientConfig: rest.TLSClientConfig{CAData: pki.EncodeCerts(pinned...)},
	})
	if err != nil {
		return nil, err
	}
	anonymous, err := kubernetes.NewForConfig(&rest.Config{
		Host: c.Endpoint.URL(), Timeout: requestTimeout, TLSClientConfig: rest.TLSClientConfig{CAData: pki.EncodeCerts(pinned...)},
	})
	if err != nil {
		return nil, err
	}
	verified, err := token.FetchClusterInfo(ctx, anonymous)
	if err != nil {
		return nil, explainConnection(c.Endpoint, err)
	}
	settings, err := cluster.FetchSettings(ctx, client)
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, errExpired(bootstrapToken)
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s is not a Nacelle cluster, or token %s is not one for joining\nGet a line from `nacelle token create` on the server", c.Endpoint, bootstrapToken.ID)
	case err != nil:
		return nil, explainConnection(c.Endpoint, err)
	}
	serverVersion, err := client.Discovery().ServerVersion()
	if err != nil {
		return nil, explainConnection(c.Endpoint, err)
	}
	return &discovered{pki.EncodeCerts(verified.CAs...), client, settings, serverVersion.GitVersion}, nil
}

// fetchUnverified reads cluster-info without trusting the connection, and checks the token's signature on it.
func (c *Config) fetchUnverified(ctx context.Context, bootstrapToken token.Token) (token.ClusterInfo, error) {
	var serverTime time.Time
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: c.Endpoint.URL(), Timeout: requestTimeout, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		WrapTransport: observeResponses(&serverTime),
	})
	if err != nil {
		return token.ClusterInfo{}, err
	}
	for giveUp := time.Now().Add(signatureGrace); ; {
		info, err := token.FetchClusterInfo(ctx, client)
		if err != nil {
			return info, explainConnection(c.Endpoint, err)
		}
		// A wrong clock would show next as a puzzling certificate error.
		if err := checkClock(time.Now(), serverTime); err != nil && !slices.Contains(c.IgnoredChecks, "clock") {
			return info, err
		}
		switch err := info.Verify(bootstrapToken); {
		case errors.Is(err, token.ErrWrongSecret):
			return info, fmt.Errorf("token %s is wrong: its second half is not what the cluster at %s has\nCopy it again, or get another with `nacelle token create` on the server", bootstrapToken.ID, c.Endpoint)
		case err == nil:
			return info, nil
		case time.Now().After(giveUp) || !lifecycle.Sleep(ctx, 500*time.Millisecond):
			return info, errExpired(bootstrapToken)
		}
	}
}

func errExpired(bootstrapToken token.Token) error {
	return fmt.Errorf("token %s has expired, or the cluster doesn't know it\nGet another with `nacelle token create` on the server", bootstrapToken.ID)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// observeResponses notes the server's clock, and limits what a server that has proved nothing can make us read.
func observeResponses(serverTime *time.Time) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil {
				*serverTime, _ = http.ParseTime(response.Header.Get("Date"))
				response.Body = http.MaxBytesReader(nil, response.Body, 4<<20)
			}
			return response, err
		})
	}
}

func checkClock(local, server time.Time) error {
	if server.IsZero() || local.Sub(server).Abs() <= maxClockSkew {
		return nil
	}
	return fmt.Errorf("this machine's clock says %s and the server's says %s, which is over 5 minutes apart\nCorrect the one that is wrong, for example with `timedatectl set-ntp true`",
		local.UTC().Format(time.RFC3339), server.UTC().Format(time.RFC3339))
}

func checkVersionSkew(kubelet, server string) error {
	theirs, err := utilversion.ParseGeneric(server)
	if err != nil {
		return fmt.Errorf("the server's version is unreadable: %w", err)
	}
	ours := utilversion.MustParseGeneric(kubelet)
	if ours.Major() != theirs.Major() || ours.Minor() > theirs.Minor() || ours.Minor()+maxMinorsBehind < theirs.Minor() {
		return fmt.Errorf("this binary's kubelet is %s, which Kubernetes doesn't support with a %s control plane; join with the server's nacelle", kubelet, server)
	}
	return nil
}

func explainConnection(endpoint cluster.Endpoint, err error) error {
	if wrongName, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Errorf("the server's certificate is not valid for %s\nJoin through the server's --endpoint, or add this name with --san there", wrongName.Host)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("the certificate at %s is not the cluster's: %w\nCheck that no proxy on the way terminates TLS; if the CA is being rotated, get a new line from `nacelle token create`", endpoint, untrusted.Err)
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return fmt.Errorf("%s does not answer as a ready Nacelle server would (%.200s)\nCheck the endpoint, and `nacelle status` on the server", endpoint, strconv.Quote(err.Error()))
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		err = fmt.Errorf("no answer in %s", requestTimeout)
	}
	return fmt.Errorf("can't reach %s: %w\nCheck the endpoint, that the server runs, and that no firewall blocks the port", endpoint, err)
}
