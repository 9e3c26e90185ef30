package sharedinformer

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/tools/cache"
	"k8s.io/controller-manager/pkg/informerfactory"
)

// View is the informer factory for one run of one controller. Its informers are those of a Pool.
// It tracks the controller's event handlers, and Close removes them.
type View struct {
	viewGroups
	poolFactory

	pool *Pool
	// resync is the resync period for handlers that don't specify one.
	resync time.Duration
	// recoverPanic is deferred around each call of a handler.
	recoverPanic func()
	forScheduler bool

	// calls is held for reading during each call of a handler. It guards callsEnded.
	calls      sync.RWMutex
	callsEnded bool

	mu            sync.Mutex
	used          map[cache.SharedIndexInformer]bool
	registrations []*registration
	attached      bool
	closed        chan struct{}
}

// poolFactory supplies the methods that a View doesn't define. It adds a level of embedding,
// so that the methods of viewGroups take precedence.
type poolFactory struct {
	informers.SharedInformerFactory
}

// NewView returns a view for a controller. recoverPanic is deferred around each call of one of its handlers.
func (p *Pool) NewView(recoverPanic func()) *View {
	v := &View{
		poolFactory: poolFactory{p.typed}, pool: p, resync: p.resync, recoverPanic: recoverPanic,
		used: map[cache.SharedIndexInformer]bool{}, closed: make(chan struct{}),
	}
	v.viewGroups = viewGroups{v}
	return v
}

// InformerFor returns the pool's informer for the type of example.
func (v *View) InformerFor(example runtime.Object, create internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	shared := v.pool.typed.InformerFor(example, create)
	v.mu.Lock()
	v.used[shared] = true
	v.mu.Unlock()
	if v.forScheduler {
		return wrapForScheduler(example, viewInformer{shared, v})
	}
	return viewInformer{shared, v}
}

// ForResource returns the pool's informer for a built-in resource.
func (v *View) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	shared, err := v.pool.typed.ForResource(resource)
	if err != nil {
		return nil, err
	}
	return genericInformer{shared, v}, nil
}

// Start starts the informers that don't run yet. They run for as long as the pool, since other controllers share them.
func (v *View) Start(<-chan struct{}) { v.pool.Start() }

// StartWithContext does the same as Start. It ignores the context.
func (v *View) StartWithContext(context.Context) { v.pool.Start() }

// Shutdown does nothing, as the informers belong to the pool.
func (v *View) Shutdown() {}

// WaitForUsed waits until the informers that were requested through this view have synced. It ignores the pool's other informers.
func (v *View) WaitForUsed(ctx context.Context) {
	var checkers []cache.DoneChecker
	v.mu.Lock()
	for informer := range v.used {
		checkers = append(checkers, informer.HasSyncedChecker())
	}
	v.mu.Unlock()
	cache.WaitFor(ctx, "", checkers...)
}

// AnyResource returns a factory that also serves custom resources, for the garbage collector and the quota controller.
func (v *View) AnyResource() informerfactory.InformerFactory { return anyResource{v} }

type anyResource struct{ *View }

func (a anyResource) ForResource(resource schema.GroupVersionResource) (informers.GenericInformer, error) {
	if builtIn, err := a.View.ForResource(resource); err == nil {
		return builtIn, nil
	}
	return &customResource{GenericInformer: a.pool.Custom.find(resource), view: a.View, resource: resource}, nil
}

type genericInformer struct {
	informers.GenericInformer
	view *View
}

func (g genericInformer) Informer() cache.SharedIndexInformer {
	return viewInformer{g.GenericInformer.Informer(), g.view}
}
