// Package informing lets the scheduler and the controllers use caches that the process already has.
package informing

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// ServerResync is the period of the API server's informers. No handler of theirs can have a shorter one.
const ServerResync = 10 * time.Minute

// resyncedSooner are the kinds whose controllers ask for less than ServerResync.
var resyncedSooner = map[reflect.Type]bool{
	reflect.TypeFor[*corev1.Namespace]():     true,
	reflect.TypeFor[*corev1.ResourceQuota](): true,
}

// DropManagedFields is a transform that saves memory. No controller reads them.
func DropManagedFields(object any) (any, error) {
	if accessor, err := meta.Accessor(object); err == nil && accessor.GetManagedFields() != nil {
		accessor.SetManagedFields(nil)
	}
	return object, nil
}

// Borrow has a new factory use the informers that lender has started, in place of making its own.
// Stopping the factory takes its handlers off them, and leaves them running.
func Borrow(factory, lender informers.SharedInformerFactory) {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	for kind := range lender.WaitForCacheSyncWithContext(now).Synced {
		if resyncedSooner[kind] {
			continue
		}
		example := reflect.New(kind.Elem()).Interface().(runtime.Object)
		running := lender.InformerFor(example, nil)
		factory.InformerFor(example, func(_ kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
			return &borrowed{SharedIndexInformer: running, resync: resync}
		})
	}
}
