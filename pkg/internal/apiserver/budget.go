package apiserver

import (
	"context"
	"sync"
	"time"
)

const (
	longestWait = 10 * time.Second
	// mostWaiting bounds what is buffered of the waiting requests' bodies.
	mostWaiting = 128
)

// budget shares out memory among the requests in flight. A small one doesn't wait behind a large one.
type budget struct {
	size int64
	// spare is what the process has left, whoever holds the rest.
	spare func() int64

	mu      sync.Mutex
	taken   int64
	waiting int
	// freed is closed and replaced whenever something is given back.
	freed chan struct{}
}

func newBudget(size int64, spare func() int64) *budget {
	return &budget{size: size, spare: spare, freed: make(chan struct{})}
}

// take returns nil if there was no room in time. A request larger than the budget leaves a quarter to the others.
func (b *budget) take(ctx context.Context, bytes int64) (giveBack func()) {
	bytes = min(bytes, b.size/4*3)
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.taken > 0 && b.taken+bytes > min(b.size, b.spare()) {
		if b.waiting == mostWaiting || ctx.Err() != nil {
			return nil
		}
		freed := b.freed
		b.waiting++
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		b.mu.Lock()
		b.waiting--
	}
	b.taken += bytes
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.taken -= bytes
		close(b.freed)
		b.freed = make(chan struct{})
	}
}
