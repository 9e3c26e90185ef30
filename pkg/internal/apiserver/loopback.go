package apiserver

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// connectLoopback makes the credential by which the server calls itself. Upstream's certificate ends after
// three years of uptime, or when the clock is set back. The key never leaves the process, so dates protect nothing.
func (s *Server) connectLoopback(generic *genericserver.Config) error {
	const name = genericserver.LoopbackClientServerNameOverride
	leaf, err := pki.Timeless(name)
	if err != nil {
		return err
	}
	served, err := dynamiccertificates.NewStaticSNICertKeyContent("loopback", leaf.CertPEM, leaf.KeyPEM, name)
	if err != nil {
		return err
	}
	generic.SecureServing.SNICerts = slices.Insert(generic.SecureServing.SNICerts, 0, served)
	loopback, err := generic.SecureServing.NewLoopbackClientConfig(rand.Text(), leaf.CertPEM)
	if err != nil {
		return err
	}
	loopback.ContentType, loopback.DisableCompression = runtime.ContentTypeProtobuf, true
	own := strings.TrimPrefix(loopback.Host, "https://")
	loopback.Wrap(func(network http.RoundTripper) http.RoundTripper {
		return onlyToSelf{own, retryFinalizer{s.shortcut}, network}
	})
	generic.LoopbackClientConfig, s.credentials.loopbackExpires = loopback, leaf.Cert.NotAfter
	return nil
}

// onlyToSelf keeps the server's own credential on the server. Upstream uses it, with no
// egress dialer, for webhooks at kubernetes.default.svc. In a pod that name is the
// hosting cluster's API, and a redirect from there could lead anywhere.
type onlyToSelf struct {
	host              string
	shortcut, network http.RoundTripper
}

func (o onlyToSelf) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" || request.URL.Host != o.host {
		return nil, fmt.Errorf("the API server's own credential is not sent to %s; name the Service default/kubernetes, not a URL", request.URL.Host)
	}
	if request.Header.Get("Upgrade") != "" {
		return o.network.RoundTrip(request)
	}
	return o.shortcut.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the transport below.
func (o onlyToSelf) WrappedRoundTripper() http.RoundTripper { return o.network }
