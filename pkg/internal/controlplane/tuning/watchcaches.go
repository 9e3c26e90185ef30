package tuning

import (
	"context"
	"fmt"
	"reflect"
	goruntime "runtime"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/decorator"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/watchcache"
)

const watchCachesSpeedup = "watch caches that hold no objects"

// WatchCaches replaces upstream's watch caches by those of package watchcache.
type WatchCaches struct {
	tuner *Tuner
	// feed is nil if upstream's caches are used.
	feed *watchcache.Feed
	// replaced tells for each resource whether it got one of these caches. Events, for example, have no watch cache.
	replaced sync.Map
}

// NewWatchCaches returns caches that read from db, for as long as it runs.
func (t *Tuner) NewWatchCaches(db watchcache.Database) *WatchCaches {
	caches := &WatchCaches{tuner: t}
	t.try(watchCachesSpeedup, func() (err error) {
		caches.feed, err = watchcache.NewFeed(context.Background(), db, memory.Limit())
		return err
	})
	return caches
}

// Serves reports whether a resource's lists come from these caches. A custom resource is assumed to until it is first used.
func (w *WatchCaches) Serves(resource schema.GroupResource) bool {
	if replaced, known := w.replaced.Load(resource); known {
		return replaced.(bool)
	}
	// A built-in resource is unknown if it is stored as another one, as events.k8s.io's events are.
	return w.feed != nil && !scheme.Scheme.IsGroupRegistered(resource.Group)
}

// Install returns a getter that uses these caches wherever getter would use upstream's.
func (w *WatchCaches) Install(getter generic.RESTOptionsGetter) generic.RESTOptionsGetter {
	if w.feed == nil {
		return getter
	}
	return cacheInstaller{getter, w}
}

type cacheInstaller struct {
	generic.RESTOptionsGetter
	caches *WatchCaches
}

func (i cacheInstaller) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := i.RESTOptionsGetter.GetRESTOptions(resource, example)
	if err != nil {
		return options, err
	}
	// Names are compared, not addresses, because the compiler copies a closure when it inlines the function around it.
	name := decoratorName(options.Decorator)
	isCached := strings.Contains(name, ".StorageWithCacher.")
	i.caches.replaced.Store(resource, isCached)
	if isCached {
		options.Decorator = decorator.Func(i.caches.newStorage).Decorate
		return options, nil
	}
	if name != decoratorName(generic.UndecoratedStorage) { // which means that the watch cache is off for this resource
		reason := fmt.Errorf("the storage of %s is built by %q, not by StorageWithCacher", resource, name)
		i.caches.tuner.reportFallback(watchCachesSpeedup, reason)
	}
	return options, nil
}

func decoratorName(build generic.StorageDecorator) string {
	return goruntime.FuncForPC(reflect.ValueOf(build).Pointer()).Name()
}

// newStorage returns a cache over upstream's etcd storage. It ignores the indexes, which only make upstream's cache faster.
func (w *WatchCaches) newStorage(args decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
	store, closeStore, err := args.PassTo(generic.UndecoratedStorage)
	if err != nil {
		return nil, nil, err
	}
	config := args.Config
	transformer := config.Transformer
	if transformer == nil {
		transformer = identity.NewEncryptCheckTransformer()
	}
	cached, err := w.feed.NewCache(watchcache.Config{
		Storage: store, Resource: config.GroupResource, Prefix: config.Prefix, ResourcePrefix: args.Prefix, Codec: config.Codec,
		Transformer: transformer, New: args.New, NewList: args.NewList, Attributes: args.Attributes, History: config.EventsHistoryWindow,
	})
	if err != nil {
		closeStore()
		return nil, nil, err
	}
	return cached, sync.OnceFunc(func() {
		cached.Stop()
		closeStore()
	}), nil
}
