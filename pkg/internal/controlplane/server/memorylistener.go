package server

import (
	"context"
	"net"

	"google.golang.org/grpc/test/bufconn"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// memoryListener accepts connections from inside the process, without a socket.
type memoryListener struct{ *bufconn.Listener }

func newMemoryListener() memoryListener { return memoryListener{bufconn.Listen(64 << 10)} }

// Addr returns an address that the certificates are valid for. Upstream requires one of TCP.
func (memoryListener) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: cluster.DefaultPort}
}

// dial connects to the listener, whatever the address.
func (l memoryListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return l.DialContext(ctx)
}
