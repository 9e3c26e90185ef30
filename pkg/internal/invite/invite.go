// Package invite writes what a new machine needs to run in order to join.
package invite

import (
	"crypto/x509"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shell"
	"github.com/nacelle-k8s/nacelle/pkg/internal/token"
)

// Invitation is a token, and the cluster that it is for.
type Invitation struct {
	Token   token.Token
	Cluster cluster.Settings
	CAs     []*x509.Certificate
}

func (i Invitation) pins() string { return strings.Join(pki.Pins(i.CAs), ",") }

// Join returns the line for `nacelle join`.
func (i Invitation) Join() string {
	return shell.Line("nacelle", "join", i.Cluster.Endpoint.String(), "--token", i.Token.Reveal(), "--ca-hash", i.pins())
}

// Kubeadm returns the line for stock kubeadm.
func (i Invitation) Kubeadm() string {
	return shell.Line("kubeadm", "join", i.Cluster.Endpoint.String(), "--token", i.Token.Reveal(), "--discovery-token-ca-cert-hash", i.pins())
}
