package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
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
	return time.Until(leaf.Cert.NotAfter) > leaf.Cert.NotAfter.Sub(leaf.Cert.NotBefore)/3
}

func (a *agent) renew(ctx context.Context, path string, request worker.CertificateRequest) error {
	if own, err := worker.ReadLeaf(a.nodeCert); err == nil && time.Now().After(own.Cert.NotAfter) {
		return errors.New("the node's certificate has expired; join again with a new token, which keeps the node and its pods")
	}
	client, err := worker.Client(a.Endpoint, a.nodeCert)
	if err != nil {
		return err
	}
	leaf, err := request.Send(ctx, client)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, leaf.PEM(), 0o600)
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
