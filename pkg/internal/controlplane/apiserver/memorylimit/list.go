package memorylimit

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
)

// ListMemory lets the storage reserve the memory of a list once it knows which objects match, and how large they are when
// decoded. That is far more exact than an estimate from the request. A nil ListMemory has no limits.
type ListMemory struct {
	// budget is nil for the API server's own requests.
	budget *budget
	// pageBytes is the memory from which a page is full.
	pageBytes int64
	// copies is how many copies of the stored bytes the response's format needs, beyond the decoded objects.
	copies int64

	// mu is needed because upstream deletes a collection on a goroutine that may outlive the request.
	mu sync.Mutex
	// total is the cost of the pages so far. A request that deletes a collection reads many, and keeps them for its response.
	total int64
	// release frees the reservation. It is nil if there is none.
	release func()
	closed  bool
}

type listMemoryKey struct{}

// ListMemoryFrom returns the ListMemory of a request, or nil if it has none.
func ListMemoryFrom(ctx context.Context) *ListMemory {
	list, _ := ctx.Value(listMemoryKey{}).(*ListMemory)
	return list
}

// WithListMemory returns a context in which pages are full from pageBytes on, and in which lists reserve nothing.
func WithListMemory(ctx context.Context, pageBytes int64) (context.Context, *ListMemory) {
	list := &ListMemory{pageBytes: pageBytes}
	return context.WithValue(ctx, listMemoryKey{}, list), list
}

// Cost returns the memory that one object takes in the list, given its stored and its decoded size.
func (l *ListMemory) Cost(stored, decoded int64) int64 {
	if l == nil {
		return decoded
	}
	return decoded + stored*l.copies
}

// FillsPage reports whether a page of this cost must end, if the client has asked for pages.
func (l *ListMemory) FillsPage(bytes int64) bool { return l != nil && bytes >= l.pageBytes }

// HasReadFullPage reports whether the request has already read a full page. Only one that deletes a collection goes on after that.
func (l *ListMemory) HasReadFullPage() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.FillsPage(l.total)
}

// close frees the reservation, and refuses new ones.
func (l *ListMemory) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.free()
}

func (l *ListMemory) free() {
	if l.release != nil {
		l.release()
		l.release = nil
	}
}

// Reserve waits for the memory of one page, and holds it until the request ends. If there is none, its error is a 429.
func (l *ListMemory) Reserve(ctx context.Context, bytes int64) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return context.Canceled
	}
	if l.total += bytes; l.budget == nil || l.total <= minTrackedBytes {
		return nil
	}
	l.free()
	if l.release = l.budget.reserve(ctx, l.total); l.release == nil {
		return apierrors.NewTooManyRequests(fmt.Sprintf("the server has no memory to spare for a list of %d KiB; try again", bytes>>10), 1)
	}
	if err := l.checkFits(bytes); err != nil {
		return err
	}
	if l.budget.takesOverHalf(bytes) {
		l.release = withCleanup(l.release, memory.IgnoreSpike())
		if l.copies > 0 { // the response is built in one buffer
			l.release = withCleanup(l.release, memory.LimitGarbage(bytes))
		}
	}
	return nil
}

// checkFits returns a 429 with advice if the process has no room for a page. The budget lets in a list of any size
// when there is no other.
func (l *ListMemory) checkFits(bytes int64) error {
	if bytes > memory.Available() && bytes < memory.Limit() {
		memory.Collect() // the last measurement may include lists that have ended
	}
	if bytes <= memory.Available() {
		return nil
	}
	advice := "ask for pages with ?limit"
	if l.copies > 0 {
		advice = "ask for plain JSON (kubectl -o json), or for pages with ?limit"
	}
	message := fmt.Sprintf("a list that needs %d MiB doesn't fit into the server's memory; %s", bytes>>20, advice)
	return apierrors.NewTooManyRequests(message, 1)
}
