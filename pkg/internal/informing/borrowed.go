package informing

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// borrowed makes a running informer look like a new one. Its handlers get nothing
// before Run, as controllers add them before they are fit to be called, and nothing after.
type borrowed struct {
	cache.SharedIndexInformer
	resync time.Duration

	mu            sync.Mutex
	running       context.Context
	registrations []*registration
}

func (b *borrowed) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return b.AddEventHandlerWithOptions(handler, cache.HandlerOptions{})
}

func (b *borrowed) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, resync time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return b.AddEventHandlerWithOptions(handler, cache.HandlerOptions{ResyncPeriod: &resync})
}

func (b *borrowed) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	if options.ResyncPeriod == nil {
		options.ResyncPeriod = &b.resync
	}
	added := &registration{handler: handler, options: options, synced: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running != nil && b.running.Err() != nil {
		return nil, errors.New("the informer has stopped")
	}
	b.registrations = append(b.registrations, added)
	if b.running == nil {
		return added, nil
	}
	return added, added.attach(b.running, b.SharedIndexInformer)
}

func (b *borrowed) RemoveEventHandler(handle cache.ResourceEventHandlerRegistration) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := slices.IndexFunc(b.registrations, func(r *registration) bool { return handle == r })
	if index < 0 {
		return nil
	}
	removed := b.registrations[index]
	b.registrations = slices.Delete(b.registrations, index, index+1)
	if removed.attached == nil {
		return nil
	}
	return b.SharedIndexInformer.RemoveEventHandler(removed.attached)
}

func (b *borrowed) Run(stop <-chan struct{}) { b.RunWithContext(wait.ContextForChannel(stop)) }

func (b *borrowed) RunWithContext(ctx context.Context) {
	b.mu.Lock()
	b.running = ctx
	for _, r := range b.registrations {
		utilruntime.HandleError(r.attach(ctx, b.SharedIndexInformer))
	}
	b.mu.Unlock()

	<-ctx.Done()
	b.mu.Lock()
	ended := b.registrations
	b.registrations = nil
	b.mu.Unlock()
	for _, r := range ended {
		if r.attached != nil {
			utilruntime.HandleError(cache.ShutDownEventHandler(b.SharedIndexInformer, r.attached))
		}
	}
}

// SetTransform has nothing to do: the lender drops managed fields too.
func (b *borrowed) SetTransform(cache.TransformFunc) error { return nil }

func (b *borrowed) AddIndexers(indexers cache.Indexers) error {
	return b.GetIndexer().AddIndexers(indexers)
}

func (b *borrowed) GetIndexer() cache.Indexer { return keptIndexes{b.SharedIndexInformer.GetIndexer()} }

// keptIndexes accepts an index that an earlier term left, since none can be removed.
type keptIndexes struct{ cache.Indexer }

func (k keptIndexes) AddIndexers(indexers cache.Indexers) error {
	missing := maps.Clone(indexers)
	for name := range k.GetIndexers() {
		delete(missing, name)
	}
	return k.Indexer.AddIndexers(missing)
}

type registration struct {
	handler  cache.ResourceEventHandler
	options  cache.HandlerOptions
	attached cache.ResourceEventHandlerRegistration
	synced   chan struct{}
}

func (r *registration) attach(ctx context.Context, informer cache.SharedInformer) error {
	attached, err := informer.AddEventHandlerWithOptions(r.handler, r.options)
	if err != nil {
		return err
	}
	r.attached = attached
	go func() {
		select {
		case <-attached.HasSyncedChecker().Done():
			close(r.synced)
		case <-ctx.Done():
		}
	}()
	return nil
}

func (r *registration) HasSynced() bool                     { return cache.IsDone(r) }
func (r *registration) HasSyncedChecker() cache.DoneChecker { return r }
func (r *registration) Name() string                        { return "a handler of a borrowed informer" }
func (r *registration) Done() <-chan struct{}               { return r.synced }
