package tunnel

import (
	"net"
	"net/http"
	"sync"
)

// Listener is the API's listener. As a handler it unwraps what Forward wrapped,
// and hands it to the API server as one more client that has proved nothing yet.
type Listener struct {
	net.Listener
	accepted chan acceptance
	closed   chan struct{}
	close    func()
	// remote holds the open connections from other machines, as *remoteConn keys.
	remote sync.Map
}

type remoteConn struct {
	net.Conn
	listener *Listener
}

func (c *remoteConn) Close() error {
	c.listener.remote.Delete(c)
	return c.Conn.Close()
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
		for l.offer(l.acceptInner()) {
		}
	}()
	return l
}

func (l *Listener) acceptInner() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if from, ok := conn.RemoteAddr().(*net.TCPAddr); ok && from.IP.IsLoopback() {
		return conn, nil
	}
	tracked := &remoteConn{conn, l}
	l.remote.Store(tracked, struct{}{})
	return tracked, nil
}

// DropRemoteClients sends them back to the load balancer. An unready replica
// gets no new connections, but would keep the old ones for ever.
func (l *Listener) DropRemoteClients() {
	for conn := range l.remote.Range {
		_ = conn.(*remoteConn).Close()
	}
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
