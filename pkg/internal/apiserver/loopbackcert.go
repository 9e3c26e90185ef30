package apiserver

import (
	"errors"
	"slices"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// outlastProcess replaces the certificate by which the server knows itself.
// Upstream's ends after three years of uptime, or when the clock is set back,
// and only a restart renews it. The key never leaves the process, so dates protect nothing.
func outlastProcess(generic *genericserver.Config) (expires time.Time, err error) {
	const name = genericserver.LoopbackClientServerNameOverride
	leaf, err := pki.Timeless(name)
	if err != nil {
		return expires, err
	}
	served := generic.SecureServing.SNICerts
	if len(served) == 0 || !slices.Equal(served[0].SNINames(), []string{name}) {
		return expires, errors.New("upstream's loopback certificate is not where it used to be")
	}
	if served[0], err = dynamiccertificates.NewStaticSNICertKeyContent("loopback", leaf.CertPEM, leaf.KeyPEM, name); err != nil {
		return expires, err
	}

	// The clients that exist by now share this cached transport, and none has used it yet.
	transport, err := rest.TransportFor(generic.LoopbackClientConfig)
	if err != nil {
		return expires, err
	}
	existing, err := utilnet.TLSClientConfig(transport)
	if err != nil {
		return expires, err
	}
	existing.RootCAs.AddCert(leaf.Cert)
	generic.LoopbackClientConfig.CAData = leaf.CertPEM

	isExpiry := func(check healthz.HealthChecker) bool { return check.Name() == "loopback-serving-certificate" }
	generic.LivezChecks = slices.DeleteFunc(generic.LivezChecks, isExpiry)
	generic.HealthzChecks = slices.DeleteFunc(generic.HealthzChecks, isExpiry)
	return leaf.Cert.NotAfter, nil
}
