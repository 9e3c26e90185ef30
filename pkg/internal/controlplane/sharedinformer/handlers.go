package sharedinformer

import (
	"errors"
	"slices"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// Attach adds the view's event handlers to their informers. Until then the handlers get no events, even from an informer
// that is running, because controllers add their handlers before they are ready to be called.
func (v *View) Attach() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.attached = true
	for _, r := range v.registrations {
		if err := r.attach(); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the view's handlers from their informers. The function that it returns waits for calls that are in progress.
func (v *View) Close() (wait func()) {
	v.mu.Lock()
	close(v.closed)
	ended := v.registrations
	v.registrations = nil
	v.mu.Unlock()
	for _, r := range ended {
		utilruntime.HandleError(r.detach())
	}
	return func() {
		v.calls.Lock()
		defer v.calls.Unlock()
		v.callsEnded = true
	}
}

// viewInformer wraps a shared informer, so that the handlers added through it belong to a View.
type viewInformer struct {
	cache.SharedIndexInformer
	view *View
}

func (i viewInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{})
}

func (i viewInformer) AddEventHandlerWithResyncPeriod(
	handler cache.ResourceEventHandler, resync time.Duration,
) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{ResyncPeriod: &resync})
}

func (i viewInformer) AddEventHandlerWithOptions(
	handler cache.ResourceEventHandler, options cache.HandlerOptions,
) (cache.ResourceEventHandlerRegistration, error) {
	return i.add(handler, options, func() {})
}

// add adds a handler to the view. release is called when the handler has been removed.
func (i viewInformer) add(
	handler cache.ResourceEventHandler, options cache.HandlerOptions, release func(),
) (cache.ResourceEventHandlerRegistration, error) {
	v := i.view
	if options.ResyncPeriod == nil {
		options.ResyncPeriod = &v.resync
	}
	added := &registration{
		informer: i.SharedIndexInformer, handler: viewHandler{handler, v}, options: options,
		release: release, synced: make(chan struct{}), detached: make(chan struct{}),
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	select {
	case <-v.closed:
		return nil, errors.New("the controller has stopped")
	default:
	}
	v.registrations = append(v.registrations, added)
	if !v.attached {
		return added, nil
	}
	return added, added.attach()
}

func (i viewInformer) RemoveEventHandler(handle cache.ResourceEventHandlerRegistration) error {
	v := i.view
	v.mu.Lock()
	defer v.mu.Unlock()
	index := slices.IndexFunc(v.registrations, func(r *registration) bool { return handle == r })
	if index < 0 {
		return nil
	}
	removed := v.registrations[index]
	v.registrations = slices.Delete(v.registrations, index, index+1)
	return removed.detach()
}

// registration is an event handler of a View. It is added to its informer only once the view is attached.
type registration struct {
	informer cache.SharedInformer
	handler  cache.ResourceEventHandler
	options  cache.HandlerOptions
	// attached is the informer's own registration, or nil until the handler has been added to it.
	attached cache.ResourceEventHandlerRegistration
	release  func()
	synced   chan struct{}
	detached chan struct{}
}

func (r *registration) attach() error {
	attached, err := r.informer.AddEventHandlerWithOptions(r.handler, r.options)
	if err != nil {
		return err
	}
	r.attached = attached
	go func() {
		select {
		case <-attached.HasSyncedChecker().Done():
			close(r.synced)
		case <-r.detached:
		}
	}()
	return nil
}

func (r *registration) detach() error {
	defer r.release()
	close(r.detached)
	if r.attached == nil {
		return nil
	}
	return r.informer.RemoveEventHandler(r.attached)
}

func (r *registration) HasSynced() bool                     { return cache.IsDone(r) }
func (r *registration) HasSyncedChecker() cache.DoneChecker { return r }
func (r *registration) Name() string                        { return "a handler of a shared informer" }
func (r *registration) Done() <-chan struct{}               { return r.synced }

// viewHandler calls an event handler until its view is closed. It passes a panic to the controller's supervisor, so that
// the panic doesn't end the process.
type viewHandler struct {
	handler cache.ResourceEventHandler
	view    *View
}

func (h viewHandler) OnAdd(object any, isInInitialList bool) {
	h.call(func() { h.handler.OnAdd(object, isInInitialList) })
}

func (h viewHandler) OnUpdate(before, after any) {
	h.call(func() { h.handler.OnUpdate(before, after) })
}

func (h viewHandler) OnDelete(object any) { h.call(func() { h.handler.OnDelete(object) }) }

func (h viewHandler) call(handle func()) {
	h.view.calls.RLock()
	defer h.view.calls.RUnlock()
	defer h.view.recoverPanic()
	if !h.view.callsEnded {
		handle()
	}
}
