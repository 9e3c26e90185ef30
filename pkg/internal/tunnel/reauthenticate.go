package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// proveAddress asks an agent for a TLS handshake with the certificate that it has now, not for a connection.
const (
	proveAddress = "prove"
	proveTimeout = 30 * time.Second
)

// Reauthenticate closes each tunnel whose agent has no certificate from the CAs
// in caFile. A tunnel outlasts the certificate that opened it, and opening all
// of them again would cut every stream.
func (h *Hub) Reauthenticate(ctx context.Context, caFile, servingFile string) error {
	cas, casErr := certutil.NewPool(caFile)
	serving, servingErr := tls.LoadX509KeyPair(servingFile, servingFile)
	if err := errors.Join(casErr, servingErr); err != nil {
		return err
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{serving},
		ClientCAs: cas, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}
	h.mu.Lock()
	tunnels := slices.Collect(maps.Values(h.own))
	h.mu.Unlock()

	var all sync.WaitGroup
	for _, tunnel := range tunnels {
		all.Go(func() {
			if err := tunnel.prove(ctx, config); err != nil && ctx.Err() == nil {
				logging.Log().Info("Closed a tunnel whose agent has no certificate from the present CA", "node", tunnel.Node, "reason", err)
				_ = tunnel.session.Close()
			}
		})
	}
	all.Wait()
	return ctx.Err()
}

func (t *nodeTunnel) prove(ctx context.Context, config *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, proveTimeout)
	defer cancel()
	conn, err := t.dial(ctx, proveAddress)
	if err != nil {
		return err
	}
	defer conn.Close()
	secured := tls.Server(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return err
	}
	subject := secured.ConnectionState().PeerCertificates[0].Subject
	if subject.CommonName != cluster.AgentUserPrefix+t.Node || !slices.Contains(subject.Organization, cluster.AgentGroup) {
		return fmt.Errorf("it showed the certificate of %q", subject.CommonName)
	}
	return nil
}

// prove is the agent's side.
func (s Server) prove(ctx context.Context, conn net.Conn) {
	config, err := s.TLS()
	if err != nil {
		_ = writeLine(conn, err.Error())
	} else if writeLine(conn, "") == nil {
		config.ServerName = s.Endpoint.Host
		_ = tls.Client(conn, config).HandshakeContext(ctx) // the server draws the conclusion
	}
}
