// Package renewing is an HTTP transport that follows a client's certificate and trusted CAs on disk.
//
// client-go's own looks at them every five minutes, and then cuts every
// connection. This one looks at each request, and lets running requests finish.
package renewing

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
)

// Transport is made by New.
type Transport struct {
	caFile, leafFile string
	dial             utilnet.DialFunc

	mu      sync.Mutex
	loaded  []byte
	current *http.Transport
}

// New fails unless the files can be used now. An empty caFile verifies no server, and a nil dial dials directly.
func New(caFile, leafFile string, dial utilnet.DialFunc) (*Transport, error) {
	if dial == nil {
		dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	t := &Transport{caFile: caFile, leafFile: leafFile, dial: dial}
	return t, t.refresh()
}

// Config returns the configuration of a Kubernetes client on such a transport.
func Config(server, userAgent, caFile, leafFile string) (*rest.Config, error) {
	transport, err := New(caFile, leafFile, nil)
	return &rest.Config{Host: server, UserAgent: userAgent, Transport: transport}, err
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.WrappedRoundTripper().RoundTrip(request)
}

// WrappedRoundTripper is also how upstream gets the TLS settings for exec and port-forward.
func (t *Transport) WrappedRoundTripper() http.RoundTripper {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.refresh() // the last good files go on serving
	return t.current
}

func (t *Transport) refresh() error {
	leaf, err := os.ReadFile(t.leafFile)
	var cas []byte
	if err == nil && t.caFile != "" {
		cas, err = os.ReadFile(t.caFile)
	}
	both := slices.Concat(leaf, cas)
	if err != nil || t.current != nil && bytes.Equal(both, t.loaded) {
		return err
	}
	pair, err := tls.X509KeyPair(leaf, leaf)
	if err != nil {
		return err
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.caFile == "",
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
	}
	if t.caFile != "" {
		if config.RootCAs, err = certutil.NewPoolFromBytes(cas); err != nil {
			return err
		}
	}
	if t.current != nil {
		t.current.CloseIdleConnections() // the busy ones time out once they are idle
	}
	t.loaded = both
	t.current = utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: config, DialContext: t.dial, MaxIdleConnsPerHost: 25})
	return nil
}
