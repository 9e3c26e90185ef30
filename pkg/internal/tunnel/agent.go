package tunnel

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// An agent notices a silent server within the sum of these. Until then TCP
// retransmits at most 3.2 s apart, so a server that returns is found within 5 s.
const (
	agentKeepAlive   = 3 * time.Second
	agentPingTimeout = 10 * time.Second
	reconnectPause   = time.Second
)

// Serve keeps a tunnel to the server open, and dials what it asks for, until ctx ends.
func Serve(ctx context.Context, server Server, connected *lifecycle.Gate) {
	_ = lifecycle.Retry(ctx, "The tunnel", reconnectPause, func(ctx context.Context) error {
		err := serveSession(ctx, server, connected)
		connected.Close(err)
		return err
	})
}

func serveSession(ctx context.Context, server Server, connected *lifecycle.Gate) error {
	conn, err := server.upgrade(ctx, cluster.TunnelPath, tunnelProtocol)
	if err != nil {
		return err
	}
	session, err := yamux.Server(conn, sessionConfig(agentKeepAlive, agentPingTimeout))
	if err != nil {
		_ = conn.Close()
		return err
	}
	defer session.Close()
	logging.Log().Info("The tunnel is connected", "endpoint", server.Endpoint)
	connected.Open()
	for {
		opened, err := session.AcceptStreamWithContext(ctx)
		if err != nil {
			return fmt.Errorf("connection lost: %w", err)
		}
		go server.serveStream(ctx, stream{opened})
	}
}

func (s Server) serveStream(ctx context.Context, from net.Conn) {
	defer from.Close()
	address, err := readLine(from)
	if err != nil {
		return
	}
	if address == proveAddress {
		s.prove(ctx, from)
		return
	}
	entered, err := s.Kubelet.enter(from, address)
	if err != nil {
		_ = writeLine(from, err.Error())
		return
	}
	defer entered.Close()
	relay(entered, func() (net.Conn, error) { return dialDirectly(ctx, "tcp", address) })
}
