package tunnel

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

const (
	kubeletPort = "10250"
	// shortCommand is how long a new connection, such as an exec's, may go on before its kubelet restarts.
	shortCommand = 5 * time.Second
	// An older one carries no new request, and has given its last answer once it has been quiet this long.
	quietTime    = 2 * time.Second
	longestDrain = 10 * time.Second
	// longestRestart is how long the server keeps knocking.
	longestRestart = 90 * time.Second
)

// errDoorClosed travels as text, also through other replicas, so it must never change.
var errDoorClosed = errors.New("the kubelet is restarting")

// Door has the server's requests wait while an agent restarts its kubelet. The zero Door is open.
type Door struct {
	mu sync.Mutex
	// reopened is nil while the door is open.
	reopened chan struct{}
	inside   map[*visit]struct{}
}

// visit is the server's end of one connection to the kubelet.
type visit struct {
	net.Conn
	door          *Door
	began, active time.Time
}

// enter returns the connection to use in place of from, which the caller closes. Other addresses pass untouched.
func (d *Door) enter(from net.Conn, address string) (net.Conn, error) {
	if _, port, _ := net.SplitHostPort(address); d == nil || port != kubeletPort {
		return from, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reopened != nil {
		return nil, errDoorClosed
	}
	if d.inside == nil {
		d.inside = map[*visit]struct{}{}
	}
	v := &visit{Conn: from, door: d, began: time.Now()}
	d.inside[v] = struct{}{}
	return v, nil
}

// Read holds a request back, so that the server sends it again when the old kubelet's connection ends.
func (v *visit) Read(data []byte) (int, error) {
	n, err := v.Conn.Read(data)
	v.door.mu.Lock()
	reopened := v.door.reopened
	held := reopened != nil && err == nil && time.Since(v.began) > shortCommand
	if !held {
		v.active = time.Now()
	}
	v.door.mu.Unlock()
	if held {
		<-reopened
	}
	return n, err
}

func (v *visit) Write(data []byte) (int, error) {
	v.door.mu.Lock()
	v.active = time.Now()
	v.door.mu.Unlock()
	return v.Conn.Write(data)
}

func (v *visit) Close() error {
	v.door.mu.Lock()
	delete(v.door.inside, v)
	v.door.mu.Unlock()
	return v.Conn.Close()
}

// CloseWhile lets running requests finish, and then calls restart. Only one may run at a time.
func (d *Door) CloseWhile(ctx context.Context, restart func() error) error {
	d.mu.Lock()
	d.reopened = make(chan struct{})
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		close(d.reopened)
		d.reopened = nil
	}()
	for began := time.Now(); d.isBusy() && time.Since(began) < longestDrain; {
		if !lifecycle.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
	return restart()
}

func (d *Door) isBusy() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for v := range d.inside {
		if time.Since(v.began) < shortCommand || time.Since(v.active) < quietTime {
			return true
		}
	}
	return false
}

// knock dials again for as long as the node's Door is closed.
func knock(ctx context.Context, dial func() (net.Conn, error)) (net.Conn, error) {
	for began := time.Now(); ; {
		conn, err := dial()
		if err == nil || !strings.HasSuffix(err.Error(), errDoorClosed.Error()) || time.Since(began) > longestRestart || !lifecycle.Sleep(ctx, 200*time.Millisecond) {
			return conn, err
		}
	}
}
