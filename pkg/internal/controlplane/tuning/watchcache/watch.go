package watchcache

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
)

// Watch implements storage.Interface. As in upstream, once the request has been accepted, an error is sent as an event.
func (c *Cache) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	if err := checkWatchOptions(opts); err != nil {
		return nil, err
	}
	s, err := c.scopeOf(key, opts.Recursive)
	if err != nil {
		return nil, err
	}
	requested, err := c.Versioner().ParseResourceVersion(opts.ResourceVersion)
	if err != nil {
		return nil, err
	}
	if err := c.feed.checkConnected(); err != nil {
		return nil, err
	}
	if !utilfeature.DefaultFeatureGate.Enabled(features.WatchList) {
		opts.SendInitialEvents = nil
	}

	w := newWatcher(ctx, c, s, opts.Predicate)
	w.after = int64(requested)
	if opts.SendInitialEvents == nil && requested == 0 || opts.SendInitialEvents != nil && *opts.SendInitialEvents {
		err = c.startWithObjects(ctx, w, opts)
	} else {
		err = c.startFromHistory(ctx, w, opts)
	}
	go w.run(err)
	return w, nil
}

// startWithObjects prepares a watch that first sends the objects that exist.
func (c *Cache) startWithObjects(ctx context.Context, w *watcher, opts storage.ListOptions) (err error) {
	if opts.SendInitialEvents != nil {
		if err := c.awaitResourceVersion(ctx, opts.ResourceVersion); err != nil {
			return err
		}
		w.marksInitialEnd = opts.Predicate.AllowWatchBookmarks
	}
	// The watcher is added before the snapshot is taken, so that it misses no change. It skips those that the snapshot has.
	c.mu.Lock()
	c.addWatcher(w)
	c.mu.Unlock()
	w.initial, w.after, err = c.snapshot(ctx, w.scope, 0)
	return err
}

// startFromHistory prepares a watch that sends the changes after w.after, or after now if that is 0.
func (c *Cache) startFromHistory(ctx context.Context, w *watcher, opts storage.ListOptions) error {
	if w.after == 0 {
		if err := c.awaitResourceVersion(ctx, opts.ResourceVersion); err != nil {
			return err
		}
	}
	oldest, latest, err := c.feed.db.Revisions()
	if err != nil {
		return err
	}
	w.after = cmp.Or(w.after, latest)
	c.mu.Lock()
	defer c.mu.Unlock()
	missed, complete := c.history.since(w.after)
	if !complete {
		return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", w.after, c.history.after))
	}
	for _, e := range missed {
		w.offer(e)
	}
	if len(w.queue) > 0 && w.queue[0].revision <= oldest { // a compaction matters only if the watcher needs a change before it
		return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", w.after, oldest))
	}
	c.addWatcher(w)
	return nil
}

// addWatcher makes the cache pass changes to w. c.mu must be held.
func (c *Cache) addWatcher(w *watcher) {
	if c.stopped {
		w.end()
	}
	c.watchers = append(c.watchers, w)
	if !w.predicate.Empty() {
		c.withSelector++
	}
}

func (c *Cache) removeWatcher(w *watcher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.watchers, w); i >= 0 {
		c.watchers = slices.Delete(c.watchers, i, i+1)
		if !w.predicate.Empty() {
			c.withSelector--
		}
	}
}
