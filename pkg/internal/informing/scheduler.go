package informing

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/core"
	"k8s.io/client-go/informers/internalinterfaces"
	"k8s.io/client-go/tools/cache"
)

// WithoutEndedPods is the factory as the scheduler needs it: a pod that ends seems deleted. The
// scheduler's own informer has a field selector for that, and would else count its resources as taken.
func WithoutEndedPods(factory informers.SharedInformerFactory) informers.SharedInformerFactory {
	return schedulerView{factory}
}

type schedulerView struct {
	informers.SharedInformerFactory
}

func (v schedulerView) Core() core.Interface { return core.New(v, metav1.NamespaceAll, nil) }

func (v schedulerView) InformerFor(example runtime.Object, create internalinterfaces.NewInformerFunc) cache.SharedIndexInformer {
	informer := v.SharedInformerFactory.InformerFor(example, create)
	if _, isPod := example.(*corev1.Pod); isPod {
		return livePods{informer}
	}
	return informer
}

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

func isLive(object any) bool {
	if missed, isTombstone := object.(cache.DeletedFinalStateUnknown); isTombstone {
		return missed.Obj == nil || isLive(missed.Obj)
	}
	phase := object.(*corev1.Pod).Status.Phase
	return phase != corev1.PodSucceeded && phase != corev1.PodFailed
}
