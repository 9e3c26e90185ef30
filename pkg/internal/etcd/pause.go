package etcd

import (
	"context"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

// pause holds clients' writes back.
type pause struct {
	mu sync.Mutex
	// over is nil unless writes are paused.
	over     chan struct{}
	inFlight sync.WaitGroup
}

// PauseWrites returns once no client's write is under way. Later ones wait for resume, and reads go on.
// Only one pause may be in force at a time.
func (m *Member) PauseWrites() (resume func()) {
	p, over := &m.pause, make(chan struct{})
	p.mu.Lock()
	p.over = over
	p.mu.Unlock()
	p.inFlight.Wait()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.over = nil
		close(over)
	}
}

// enter must be followed by inFlight.Done, unless it fails.
func (p *pause) enter(ctx context.Context) error {
	for {
		p.mu.Lock()
		over := p.over
		if over == nil {
			p.inFlight.Add(1)
		}
		if p.mu.Unlock(); over == nil {
			return nil
		}
		select {
		case <-over:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func changesKeys(request any) bool {
	switch request := request.(type) {
	case *etcdserverpb.PutRequest, *etcdserverpb.DeleteRangeRequest:
		return true
	case *etcdserverpb.TxnRequest:
		isWrite := func(op *etcdserverpb.RequestOp) bool { return op.GetRequestRange() == nil }
		return slices.ContainsFunc(request.GetSuccess(), isWrite) || slices.ContainsFunc(request.GetFailure(), isWrite)
	}
	return false
}
