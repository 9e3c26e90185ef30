package tunnel

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

const (
	// Short, so that a server that comes back is found at once, not after TCP's back-off.
	connectTimeout = 3 * time.Second
	upgradeTimeout = 15 * time.Second
)

// Server is how an agent reaches the API port.
type Server struct {
	Endpoint cluster.Endpoint
	// TLS returns the trusted CAs and the agent's certificate as they are now.
	TLS func() (*tls.Config, error)
	// Kubelet may be nil.
	Kubelet *Door
}

func (s Server) connect(ctx context.Context) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", s.Endpoint.String())
}

// upgrade makes a request for path, and returns its connection once the server has switched protocols.
func (s Server) upgrade(ctx context.Context, path, protocol string) (_ net.Conn, err error) {
	config, err := s.TLS()
	if err != nil {
		return nil, err
	}
	config.ServerName, config.NextProtos = s.Endpoint.Host, []string{"http/1.1"}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.Endpoint.URL()+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", protocol)
	request.Header.Set(versionHeader, version.Nacelle())

	plain, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, upgradeTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { _ = plain.Close() })
	defer func() {
		if err == nil {
			stopWatching()
		}
	}()

	conn := tls.Client(plain, config)
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxLineLength))
		return nil, fmt.Errorf("the server answered %s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	return bufferedConn{conn, reader}, nil
}

// accept is the server's side of upgrade. If it returns nil, it has answered the request.
func accept(w http.ResponseWriter, r *http.Request, protocol string) net.Conn {
	if r.Header.Get("Upgrade") != protocol {
		http.Error(w, "this path needs HTTP/1.1 and Upgrade: "+protocol, http.StatusUpgradeRequired)
		return nil
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return nil
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n"); err != nil {
		_ = conn.Close()
		return nil
	}
	// The server's reader must not be used once the handler has returned.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	return bufferedConn{conn, io.MultiReader(strings.NewReader(string(early)), conn)}
}

// bufferedConn first yields what was read past the end of the HTTP exchange.
type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }
