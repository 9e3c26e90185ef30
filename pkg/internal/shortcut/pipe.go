package shortcut

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
)

// window is how far a writer may run ahead. With io.Pipe's none, the API server would drop a watcher that is briefly busy.
const window = 256 << 10

var errClosed = errors.New("the client closed the response")

// pipe holds no memory while it is empty, as that of an idle watch is.
type pipe struct {
	// cancel ends the handler's context, and closed stops following the client's.
	cancel context.CancelFunc
	closed func() bool

	mu      sync.Mutex
	changed sync.Cond
	unread  []byte
	// The first is the writer's last word, and the second the reader's.
	finished, abandoned error
}

func newPipe(cancel context.CancelFunc) *pipe {
	p := &pipe{cancel: cancel}
	p.changed.L = &p.mu
	return p
}

func (p *pipe) Write(data []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for written < len(data) {
		if err := cmp.Or(p.abandoned, p.finished); err != nil {
			return written, err
		}
		room := min(window-len(p.unread), len(data)-written)
		if room == 0 {
			p.changed.Wait()
			continue
		}
		p.unread = append(p.unread, data[written:written+room]...)
		written += room
		p.changed.Broadcast()
	}
	return written, nil
}

func (p *pipe) Read(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.unread) == 0 {
		if err := cmp.Or(p.abandoned, p.finished); err != nil {
			return 0, err
		}
		p.changed.Wait()
	}
	count := copy(into, p.unread)
	if p.unread = p.unread[count:]; len(p.unread) == 0 {
		p.unread = nil
	}
	p.changed.Broadcast()
	return count, nil
}

func (p *pipe) Close() error {
	p.closed()
	p.abandon(errClosed)
	return nil
}

func (p *pipe) finish(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = cmp.Or(err, io.EOF)
	p.changed.Broadcast()
}

func (p *pipe) abandon(reason error) {
	defer p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.abandoned, p.unread = cmp.Or(p.abandoned, reason), nil
	p.changed.Broadcast()
}
