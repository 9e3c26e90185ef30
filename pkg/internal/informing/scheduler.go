package informing

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/apps"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/informers/policy"
	"k8s.io/client-go/informers/resource"
	"k8s.io/client-go/informers/scheduling"
	"k8s.io/client-go/informers/storage"
	"k8s.io/client-go/tools/cache"
)

// SchedulerView is a factory as the scheduler needs it: a pod that ends seems deleted. The
// scheduler's own informer has a field selector for that, and would else count its resources as taken.
type SchedulerView struct {
	informers.SharedInformerFactory
	mu   sync.Mutex
	used map[cache.SharedIndexInformer]bool
}

// ForScheduler returns the view of factory.
func ForScheduler(factory informers.SharedInformerFactory) *SchedulerView {
	return &SchedulerView{SharedInformerFactory: factory, used: map[cache.SharedIndexInformer]bool{}}
}

// AwaitOwn waits for the caches that were asked for through the view, but not for the controllers'.
// The scheduler only lists some of them, and would take an empty one to mean that there are no disruption budgets, say.
func (v *SchedulerView) AwaitOwn(ctx context.Context) {
	var filled []cache.DoneChecker
	v.mu.Lock()
	for informer := range v.used {
		filled = append(filled, informer.HasSyncedChecker())
	}
	v.mu.Unlock()
	cache.WaitFor(ctx, "", filled...)
}

// InformerFor is what the groups below call.
func (v *SchedulerView) InformerFor(example runtime.Object, create internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	informer := v.SharedInformerFactory.InformerFor(example, create)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.used[informer] = true
	if _, isPod := example.(*corev1.Pod); isPod {
		return livePods{informer}
	}
	return informer
}

// Apps is one of the groups that the scheduler reads.
func (v *SchedulerView) Apps() apps.Interface { return apps.New(v, metav1.NamespaceAll, nil) }

// Core is one of the groups that the scheduler reads.
func (v *SchedulerView) Core() core.Interface { return core.New(v, metav1.NamespaceAll, nil) }

// Policy is one of the groups that the scheduler reads.
func (v *SchedulerView) Policy() policy.Interface { return policy.New(v, metav1.NamespaceAll, nil) }

// Resource is one of the groups that the scheduler reads.
func (v *SchedulerView) Resource() resource.Interface {
	return resource.New(v, metav1.NamespaceAll, nil)
}

// Scheduling is one of the groups that the scheduler reads.
func (v *SchedulerView) Scheduling() scheduling.Interface {
	return scheduling.New(v, metav1.NamespaceAll, nil)
}

// Storage is one of the groups that the scheduler reads.
func (v *SchedulerView) Storage() storage.Interface { return storage.New(v, metav1.NamespaceAll, nil) }

type livePods struct{ cache.SharedIndexInformer }

func (l livePods) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return l.AddEventHandlerWithResyncPeriod(handler, 0)
}

func (l livePods) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, resync time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return l.AddEventHandlerWithOptions(handler, cache.HandlerOptions{ResyncPeriod: &resync})
}

func (l livePods) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, options cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	return l.SharedIndexInformer.AddEventHandlerWithOptions(cache.FilteringResourceEventHandler{FilterFunc: isLive, Handler: handler}, options)
}

func (l livePods) GetIndexer() cache.Indexer { return liveIndexer{l.SharedIndexInformer.GetIndexer()} }

// liveIndexer keeps the scheduler from queueing a pod again that ended during an attempt.
type liveIndexer struct{ cache.Indexer }

func (l liveIndexer) GetByKey(key string) (any, bool, error) {
	pod, exists, err := l.Indexer.GetByKey(key)
	if exists && !isLive(pod) {
		return nil, false, err
	}
	return pod, exists, err
}

func isLive(object any) bool {
	if missed, isTombstone := object.(cache.DeletedFinalStateUnknown); isTombstone {
		return missed.Obj == nil || isLive(missed.Obj)
	}
	phase := object.(*corev1.Pod).Status.Phase
	return phase != corev1.PodSucceeded && phase != corev1.PodFailed
}
