package apiserver

import (
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

// cachesInStep gives the watch caches a clock on which they all look for due bookmarks in the
// same instant. Each does so every second, and would wake an idle process at a moment of its own.
type cachesInStep struct{ generic.RESTOptionsGetter }

func (c cachesInStep) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := c.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err == nil && reflect.ValueOf(options.Decorator).Pointer() != reflect.ValueOf(generic.UndecoratedStorage).Pointer() {
		options.Decorator = newCachedStorage
	}
	return options, err
}

// newCachedStorage stands in for upstream's StorageWithCacher, which takes no clock.
func newCachedStorage(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	store, closeStore, err := generic.NewRawStorage(config, newObject, newList, prefix)
	if err != nil {
		return nil, nil, err
	}
	cached, err := cacher.NewCacherFromConfig(cacher.Config{
		Clock: onTheSecond{}, Storage: store, Versioner: storage.APIObjectVersioner{}, Codec: config.Codec,
		GroupResource: config.GroupResource, ResourcePrefix: prefix, EventsHistoryWindow: config.EventsHistoryWindow,
		KeyFunc: key, NewFunc: newObject, NewListFunc: newList, GetAttrsFunc: attributes, IndexerFuncs: triggers, Indexers: indexers,
	})
	if err != nil {
		closeStore()
		return nil, nil, err
	}
	both := cacher.NewCacheDelegator(cached, store)
	return both, sync.OnceFunc(func() {
		both.Stop()
		cached.Stop()
		closeStore()
	}), nil
}

type onTheSecond struct{ clock.RealClock }

func (o onTheSecond) NewTimer(after time.Duration) clock.Timer {
	return timerOnTheSecond{o.RealClock.NewTimer(after)}
}

type timerOnTheSecond struct{ clock.Timer }

// Reset moves only the bookmark timer, which asks for a second and up to a quarter more.
func (t timerOnTheSecond) Reset(after time.Duration) bool {
	if after >= time.Second && after <= 1250*time.Millisecond {
		after = lifecycle.UntilNext(time.Second)
	}
	return t.Timer.Reset(after)
}
