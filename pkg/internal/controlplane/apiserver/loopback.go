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

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
)

// configureLoopback creates the certificate and client configuration with which the API server calls itself.
//
// Upstream's certificate becomes invalid after three years of uptime, or when the clock is set back.
// This one doesn't. Its key never leaves the process, so an expiry date would protect nothing.
func (s *Server) configureLoopback(generic *genericserver.Config) error {
	const name = genericserver.LoopbackClientServerNameOverride
	leaf, err := pki.NewNonExpiringLeaf(name)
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
	host := strings.TrimPrefix(loopback.Host, "https://")
	loopback.Wrap(func(network http.RoundTripper) http.RoundTripper {
		return loopbackTransport{host, retryCRDFinalizer{s.inProcess}, network}
	})
	generic.LoopbackClientConfig, s.credentials.loopbackExpires = loopback, leaf.Cert.NotAfter
	return nil
}

// loopbackTransport serves the loopback client's requests inside the process, except for protocol upgrades, which need a socket.
//
// It refuses requests to any other host, so that the API server's credential stays on the server. Upstream uses this client,
// with no egress dialer, for webhooks at kubernetes.default.svc. In a pod that name is the hosting cluster's API,
// and a redirect from there could lead anywhere.
type loopbackTransport struct {
	host               string
	inProcess, network http.RoundTripper
}

func (l loopbackTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == "kubernetes.default.svc:443" && !resolvesWebhooksEarly() {
		request = request.Clone(request.Context())
		request.URL.Host = l.host
	}
	if request.URL.Scheme != "https" || request.URL.Host != l.host {
		return nil, fmt.Errorf("the API server's own credential is not sent to %s; "+
			"refer to the Service default/kubernetes instead of a URL", request.URL.Host)
	}
	if request.Header.Get("Upgrade") != "" {
		return l.network.RoundTrip(request)
	}
	return l.inProcess.RoundTrip(request)
}

// WrappedRoundTripper returns the underlying transport, for client-go.
func (l loopbackTransport) WrappedRoundTripper() http.RoundTripper { return l.network }
