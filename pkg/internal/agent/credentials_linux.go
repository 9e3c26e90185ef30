package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const certificateCheckPeriod = 10 * time.Second

func (a *agent) agentRequest() worker.CertificateRequest {
	return worker.CertificateRequest{
		Signer: certificatesv1.KubeAPIServerClientSignerName, User: cluster.AgentUserPrefix + a.NodeName, Group: cluster.AgentGroup,
	}
}

// keepCertificate has path hold a current certificate until ctx ends. It asks as the node.
func (a *agent) keepCertificate(ctx context.Context, path string, request worker.CertificateRequest) {
	for {
		if !isFresh(path, request.User) {
			_ = lifecycle.Retry(ctx, "Getting a certificate for "+request.User, 10*time.Second, func(ctx context.Context) error {
				return a.renew(ctx, path, request)
			})
		}
		if !lifecycle.Sleep(ctx, certificateCheckPeriod) {
			return
		}
	}
}

func isFresh(path, user string) bool {
	leaf, err := worker.ReadLeaf(path)
	if err != nil || leaf.Cert.Subject.CommonName != user {
		return false
	}
	// After joining again, a machine that missed a rotation still has certificates from the old CA.
	cas, _ := certutil.CertsFromFile(worker.CAFile)
	if !slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return leaf.Cert.CheckSignatureFrom(ca) == nil }) {
		return false
	}
	return time.Until(leaf.Cert.NotAfter) > leaf.Cert.NotAfter.Sub(leaf.Cert.NotBefore)/3
}

func (a *agent) renew(ctx context.Context, path string, request worker.CertificateRequest) error {
	leaf, err := a.request(ctx, request)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, leaf.PEM(), 0o600)
}

func (a *agent) request(ctx context.Context, request worker.CertificateRequest) (pki.Leaf, error) {
	if own, err := worker.ReadLeaf(a.nodeCert); err == nil && time.Now().After(own.Cert.NotAfter) {
		return pki.Leaf{}, errors.New("the node's certificate has expired; join again with a new token, which keeps the node and its pods")
	}
	client, err := worker.Client(a.Endpoint, a.nodeCert)
	if err != nil {
		return pki.Leaf{}, err
	}
	return request.Send(ctx, client)
}

// awaitCertificate reports whether path came to hold a certificate that hasn't expired before ctx ended.
func awaitCertificate(ctx context.Context, path string) bool {
	for {
		if leaf, err := worker.ReadLeaf(path); err == nil && time.Now().Before(leaf.Cert.NotAfter) {
			return true
		}
		if !lifecycle.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
}

func agentTLS() (*tls.Config, error) {
	leaf, err := tls.LoadX509KeyPair(worker.AgentCert, worker.AgentCert)
	if err != nil {
		return nil, err
	}
	cas, err := certutil.NewPool(worker.CAFile)
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: cas, Certificates: []tls.Certificate{leaf}}, err
}
