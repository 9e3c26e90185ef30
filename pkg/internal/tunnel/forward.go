package tunnel

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// Forward passes the connections of a node's pods on to the API, until ctx
// ends. Their TLS stays between the pod and the API server.
func Forward(ctx context.Context, listener net.Listener, server Server) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		pod, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			logging.Log().Error(err, "Accepting a pod's connection to the API failed")
			lifecycle.Sleep(ctx, time.Second)
			continue
		}
		go func() {
			defer pod.Close()
			api, err := server.dialForPod(ctx)
			if err != nil {
				logging.Log().V(1).Info("Could not forward a pod's connection to the API", "err", err)
				return
			}
			splice(pod, api)
		}()
	}
}

// A name may lead to a proxy that routes by SNI, and pods send none or the
// Service's. So their TLS travels inside a connection that names the endpoint.
func (s Server) dialForPod(ctx context.Context) (net.Conn, error) {
	if _, err := netip.ParseAddr(s.Endpoint.Host); err == nil {
		return s.connect(ctx)
	}
	return s.upgrade(ctx, cluster.ForwardPath, forwardProtocol)
}

// Listener is the API's listener. As a handler it unwraps what Forward wrapped,
// and hands it to the API server as one more client that has proved nothing yet.
type Listener struct {
	net.Listener
	accepted chan acceptance
	closed   chan struct{}
	close    func()
}

type acceptance struct {
	conn net.Conn
	err  error
}

// NewListener takes over inner.
func NewListener(inner net.Listener) *Listener {
	l := &Listener{Listener: inner, accepted: make(chan acceptance), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	go func() {
		for l.offer(inner.Accept()) {
		}
	}()
	return l
}

func (l *Listener) offer(conn net.Conn, err error) (open bool) {
	select {
	case l.accepted <- acceptance{conn, err}:
		return true
	case <-l.closed:
		if conn != nil {
			_ = conn.Close()
		}
		return false
	}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case next := <-l.accepted:
		return next.conn, next.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.close()
	return l.Listener.Close()
}

func (l *Listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if conn := accept(w, r, forwardProtocol); conn != nil {
		l.offer(conn, nil)
	}
}
