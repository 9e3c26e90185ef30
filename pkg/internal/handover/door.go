package handover

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/netutil"

	"github.com/nacelle-k8s/nacelle/pkg/internal/handover/wire"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
)

const (
	// maxConnections also ends a loop of servers that forward to each other.
	maxConnections = 4096
	helloTimeout   = 10 * time.Second
)

// door is a standby's API port. Accept returns the connections that ask about the move, and forwards the others.
type door struct {
	net.Listener
	standby *Standby
	own     chan net.Conn
	closed  chan struct{}
}

func (s *Standby) openDoor() (net.Listener, error) {
	// With no role the sidecar leaves the API alone, which now is another pod's.
	if err := s.Run.Write(rundir.RoleFile, nil); err != nil {
		return nil, err
	}
	listener, err := s.Listen()
	if err != nil {
		return nil, err
	}
	d := &door{netutil.LimitListener(listener, maxConnections), s, make(chan net.Conn), make(chan struct{})}
	go d.receive()
	// The answer holds no secret, so it takes no credential.
	server := &http.Server{ReadTimeout: helloTimeout, WriteTimeout: helloTimeout, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == wire.DatabasePath {
				http.Error(w, "it doesn't hold the cluster", http.StatusConflict)
				return
			}
			answer(w, s.state())
		})}
	serving := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.keyPair(rundir.Serving) }
	go func() {
		_ = server.Serve(tls.NewListener(d, &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: serving}))
	}() // returns when closed
	return d.Listener, nil
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.own:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

// Close does nothing: the port is closed by whoever opened the door, and may have been opened again since.
func (d *door) Close() error { return nil }

func (d *door) receive() {
	defer close(d.closed)
	for {
		conn, err := d.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			logging.Log().Error(err, "Accepting a connection failed")
			time.Sleep(time.Second)
			continue
		}
		go d.sort(conn)
	}
}

func (d *door) sort(conn net.Conn) {
	conn, protocols := peekHello(conn)
	if slices.Contains(protocols, wire.OwnProtocol) {
		select {
		case d.own <- conn:
			return
		case <-d.closed:
		}
	}
	defer conn.Close()
	if fence := d.standby.fence.Load(); fence != nil && !d.standby.holding.Load() {
		if next, err := net.DialTimeout("tcp", fence.To.String(), wire.AskTimeout); err == nil {
			tunnel.Splice(conn, next)
		}
	}
}

// replayed is a connection that reads from elsewhere.
type replayed struct {
	net.Conn
	from io.Reader
}

func (c replayed) Read(data []byte) (int, error) { return c.from.Read(data) }

// mute is one that sends nothing.
type mute struct{ net.Conn }

func (mute) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

// peekHello returns the protocols that a TLS client offers, and the connection as if nothing had been read.
func peekHello(conn net.Conn) (_ net.Conn, protocols []string) {
	var seen bytes.Buffer
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout))
	_ = tls.Server(mute{replayed{conn, io.TeeReader(conn, &seen)}}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			protocols = hello.SupportedProtos
			return nil, io.EOF
		},
	}).Handshake()
	_ = conn.SetReadDeadline(time.Time{})
	return replayed{conn, io.MultiReader(&seen, conn)}, protocols
}
