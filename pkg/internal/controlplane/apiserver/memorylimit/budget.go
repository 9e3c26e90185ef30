package memorylimit

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxWait is how long a request waits for memory before it is rejected.
	maxWait = 10 * time.Second
	// maxWaiting limits how many requests may wait, and so how much of their bodies is buffered.
	maxWaiting = 128
)

// budget divides an amount of memory among the requests in flight. Memory that is released goes to the requests that
// have waited longest, among those that it is enough for. So a small request doesn't wait behind a large one.
type budget struct {
	size int64
	// available returns how much memory the whole process has left below its limit.
	available func() int64

	mu       sync.Mutex
	reserved int64
	// waiting holds the requests that wait, the oldest first.
	waiting []*reservation
}

// reservation is the memory of one request. granted is closed once the request has it.
type reservation struct {
	bytes   int64
	granted chan struct{}
}

func newBudget(size int64, available func() int64) *budget {
	return &budget{size: size, available: available}
}

// reserve waits until bytes are available, and returns the function that releases them. It returns nil if the wait
// times out or too many requests are waiting. One request reserves at most three quarters of the budget, so that others can run.
func (b *budget) reserve(ctx context.Context, bytes int64) (release func()) {
	r := &reservation{bytes: min(bytes, b.size/4*3), granted: make(chan struct{})}
	if !b.grantOrQueue(r) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	select {
	case <-r.granted:
	case <-ctx.Done():
		if b.leaveQueue(r) {
			return nil
		}
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.reserved -= r.bytes
		b.grantWaiting()
	}
}

// takesOverHalf reports whether a reservation takes over half of the budget. Only one such can be in flight.
func (b *budget) takesOverHalf(bytes int64) bool { return bytes > b.size/2 }

// withCleanup returns a function that calls cleanup, and then release.
func withCleanup(release, cleanup func()) func() {
	return func() {
		cleanup()
		release()
	}
}

// grantOrQueue returns false if there is no memory for r, and the queue is full.
func (b *budget) grantOrQueue(r *reservation) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, r)
	if b.grantWaiting(); len(b.waiting) > maxWaiting {
		b.waiting = b.waiting[:maxWaiting]
		return false
	}
	return true
}

// leaveQueue returns false if r has been granted in the meantime.
func (b *budget) leaveQueue(r *reservation) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting, r)
	if i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
	return i >= 0
}

// grantWaiting grants each waiting reservation that fits. The first always does if nothing is reserved. b.mu must be held.
func (b *budget) grantWaiting() {
	limit := min(b.size, b.available())
	b.waiting = slices.DeleteFunc(b.waiting, func(r *reservation) bool {
		if b.reserved > 0 && b.reserved+r.bytes > limit {
			return false
		}
		b.reserved += r.bytes
		close(r.granted)
		return true
	})
}
