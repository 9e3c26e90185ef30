package watchcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/flowcontrol"
)

const (
	// A watch gets a bookmark every bookmarkPeriod, and one lastBookmarkLead before its deadline, as in upstream.
	bookmarkPeriod   = time.Minute
	lastBookmarkLead = 2 * time.Second
	// bufferedEvents lets the API server send several events at once. It flushes whenever no event is waiting.
	bufferedEvents = 10
	// drainTime is how long the client of a watch that has ended gets to read its next event, before its stream is aborted.
	drainTime = 10 * time.Second
)

// watcher is one watch. The cache queues references to changes for it, and its goroutine turns them into events.
// So a watcher that is slow holds up no other, and its backlog takes little memory.
type watcher struct {
	cache     *Cache
	scope     scope
	predicate storage.SelectionPredicate
	// ctx ends when the watch does. The events that are already in result can still be read then.
	ctx    context.Context
	end    context.CancelFunc
	result chan watch.Event
	// stopped is closed when the API server has finished the response.
	stopped chan struct{}
	stop    sync.Once
	memory  *memoryShare
	// setResumable is called once the client has a resourceVersion to resume from. Those of initial events are in no order.
	setResumable func()

	// initial are the objects to send first, and marksInitialEnd asks for a bookmark after them.
	initial         []*version
	marksInitialEnd bool
	// after is the revision up to which the client knows the changes, once it has the initial objects.
	after int64

	// The cache's mutex guards queue and nextBookmark. The latter is zero if no more bookmarks are wanted.
	queue        []*change
	nextBookmark time.Time
	queued       chan struct{}
}

func newWatcher(ctx context.Context, c *Cache, s scope, predicate storage.SelectionPredicate) *watcher {
	w := &watcher{
		cache: c, scope: s, predicate: predicate,
		result: make(chan watch.Event, bufferedEvents), stopped: make(chan struct{}), queued: make(chan struct{}, 1),
	}
	w.ctx, w.end = context.WithCancel(ctx)
	w.memory = c.feed.watchMemory.newShare(w.end)
	w.setResumable = sync.OnceFunc(w.memory.setResumable)
	if predicate.AllowWatchBookmarks {
		w.scheduleBookmark(time.Now())
	}
	return w
}

// ResultChan implements watch.Interface.
func (w *watcher) ResultChan() <-chan watch.Event { return w.result }

// Stop implements watch.Interface.
func (w *watcher) Stop() {
	w.stop.Do(func() {
		close(w.stopped)
		w.end()
		w.memory.close()
	})
}

// offer queues a change unless it is known not to concern the watcher. The cache's mutex must be held.
func (w *watcher) offer(e *change) {
	if w.mayMatch(e.before) || w.mayMatch(e.after) {
		w.enqueue(e)
	}
}

// mayMatch reports whether the watcher might select a version, without decoding it.
func (w *watcher) mayMatch(v *version) bool {
	if v == nil || !w.scope.contains(v.key) {
		return false
	}
	known := v.attributes.Load()
	return known == nil || known.match(&w.predicate)
}

func (w *watcher) enqueue(e *change) {
	if len(w.queue) > maxHistory {
		w.end() // the queue stays full, so no later change can be sent in place of this one
		return
	}
	w.queue = append(w.queue, e)
	select {
	case w.queued <- struct{}{}:
	default:
	}
}

// bookmarkIfDue queues a bookmark if it is time for one. The cache's mutex must be held.
func (w *watcher) bookmarkIfDue(now time.Time, revision int64) {
	if !w.nextBookmark.IsZero() && !now.Before(w.nextBookmark) {
		w.enqueue(&change{revision: revision})
		w.scheduleBookmark(now)
	}
}

func (w *watcher) scheduleBookmark(now time.Time) {
	w.nextBookmark = now.Add(bookmarkPeriod)
	deadline, hasDeadline := w.ctx.Deadline()
	switch last := deadline.Add(-lastBookmarkLead); {
	case !hasDeadline || last.After(w.nextBookmark):
	case last.After(now):
		w.nextBookmark = last
	default:
		w.nextBookmark = time.Time{}
	}
}

// run sends events until the watch ends. If the watch couldn't start, it sends only that error.
func (w *watcher) run(err error) {
	defer utilruntime.HandleCrashWithContext(w.ctx)
	if len(w.initial) == 0 {
		w.setResumable()
	}
	if err == nil {
		err = w.sendInitial()
	}
	flowcontrol.WatchInitialized(w.ctx)
	for err == nil {
		err = w.sendQueued()
	}
	w.cache.removeWatcher(w)
	w.initial, w.queue = nil, nil
	if w.ctx.Err() == nil {
		var status apierrors.APIStatus
		if !errors.As(err, &status) {
			status = apierrors.NewInternalError(err)
		}
		failure := status.Status()
		_ = w.send(watch.Event{Type: watch.Error, Object: &failure}) // it fails only if the watch has ended anyway
	}
	w.end()
	close(w.result)
	if !w.awaitDrained() {
		abortResponse(w.ctx)
	}
}

// awaitDrained waits until the response of a watch that has ended is complete. It returns false if the client has stopped reading.
// A client that is only slow must get the rest, which may include the bookmark that it needs to resume.
func (w *watcher) awaitDrained() bool {
	for {
		left := len(w.result)
		select {
		case <-w.stopped:
			return true
		case <-time.After(drainTime):
			if len(w.result) == left {
				return false
			}
		}
	}
}

func (w *watcher) sendInitial() error {
	for _, v := range w.initial {
		matches, err := w.cache.matches(w.ctx, v, &w.predicate)
		if matches {
			err = w.sendObject(watch.Added, v, v.revision, true)
		}
		if isCompacted(err) {
			return w.expired(err)
		} else if err != nil {
			return err
		}
	}
	w.initial = nil
	if !w.marksInitialEnd {
		return nil
	}
	return w.sendBookmark(w.after, true)
}

// sendQueued waits for changes, and sends them.
func (w *watcher) sendQueued() error {
	select {
	case <-w.queued:
	case <-w.ctx.Done():
		return w.ctx.Err()
	}
	w.cache.mu.Lock()
	changes := w.queue
	w.queue = nil
	w.cache.mu.Unlock()
	for _, e := range changes {
		// An old version can fail to load where the latest one doesn't: it may be compacted, or its encryption key retired.
		if err := w.sendChange(e); err != nil {
			return w.expired(err)
		}
	}
	return nil
}

// expired returns the error that makes a client list again.
func (w *watcher) expired(cause error) error {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d: %v", w.after, cause))
}

// sendChange sends the event that a change is for this watcher: an object that stops matching looks deleted.
func (w *watcher) sendChange(e *change) error {
	if e.revision <= w.after {
		return nil
	}
	if e.before == nil && e.after == nil {
		return w.sendBookmark(e.revision, false)
	}
	matched, err := w.cache.matches(w.ctx, e.before, &w.predicate)
	if err != nil {
		return err
	}
	switch matches, err := w.cache.matches(w.ctx, e.after, &w.predicate); {
	case err != nil:
		return err
	case matches && matched:
		return w.sendObject(watch.Modified, e.after, e.revision, false)
	case matches:
		return w.sendObject(watch.Added, e.after, e.revision, false)
	case matched:
		return w.sendObject(watch.Deleted, e.before, e.revision, false)
	}
	return nil
}

func (w *watcher) sendObject(eventType watch.EventType, v *version, revision int64, isInitial bool) error {
	object, err := w.newEventObject(v, revision, isInitial)
	if err != nil {
		return err
	}
	if !isInitial {
		defer w.setResumable()
	}
	return w.send(watch.Event{Type: eventType, Object: object})
}

func (w *watcher) sendBookmark(revision int64, endsInitialEvents bool) error {
	object := w.cache.config.New()
	err := w.cache.Versioner().UpdateObject(object, uint64(revision))
	if err == nil && endsInitialEvents {
		err = storage.AnnotateInitialEventsEndBookmark(object)
	}
	if err != nil {
		return err
	}
	defer w.setResumable()
	return w.send(watch.Event{Type: watch.Bookmark, Object: object})
}

func (w *watcher) send(event watch.Event) error {
	if err := w.ctx.Err(); err != nil { // select picks at random, and no event may follow one that was dropped
		return err
	}
	select {
	case w.result <- event:
		return nil
	case <-w.ctx.Done():
		return w.ctx.Err()
	}
}
