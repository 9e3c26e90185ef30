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
	// shortCommand is how long a new exec gets to finish before its kubelet restarts.
	shortCommand = 5 * time.Second
	// longestRestart is how long the server keeps knocking.
	longestRestart = 90 * time.Second
)

// errDoorClosed travels as text, also through other replicas, so it must never change.
var errDoorClosed = errors.New("the kubelet is restarting")

// Door has the server's requests wait while an agent restarts its kubelet. The zero Door is open.
type Door struct {
	mu     sync.Mutex
	closed bool
	inside map[*time.Time]struct{} // when each open connection began
}

// enter lets every other address through.
func (d *Door) enter(address string) (leave func(), err error) {
	if _, port, _ := net.SplitHostPort(address); d == nil || port != kubeletPort {
		return func() {}, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, errDoorClosed
	}
	if d.inside == nil {
		d.inside = map[*time.Time]struct{}{}
	}
	began := new(time.Now())
	d.inside[began] = struct{}{}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.inside, began)
	}, nil
}

// CloseWhile lets short commands finish, and then calls restart.
func (d *Door) CloseWhile(ctx context.Context, restart func() error) error {
	defer d.set(false)
	for d.set(true) {
		if !lifecycle.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
	return restart()
}

// set reports whether a young connection is still open.
func (d *Door) set(closed bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = closed
	for began := range d.inside {
		if time.Since(*began) < shortCommand {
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
