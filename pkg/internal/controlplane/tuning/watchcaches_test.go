package tuning

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/server/options"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/decorator"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/watchcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// otherDecorator is neither upstream's nor Nacelle's. The test never calls it.
var otherDecorator = reflect.MakeFunc(reflect.TypeFor[generic.StorageDecorator](), nil).Interface().(generic.StorageDecorator)

func TestOnlyUpstreamsWatchCacheIsReplaced(t *testing.T) {
	upstream := func(watchCache bool) generic.RESTOptionsGetter {
		return &options.StorageFactoryRestOptionsFactory{
			Options: options.EtcdOptions{EnableWatchCache: watchCache}, StorageFactory: &options.SimpleStorageFactory{},
		}
	}
	for name, test := range map[string]struct {
		getter   generic.RESTOptionsGetter
		want     generic.StorageDecorator
		served   bool
		fallback string
	}{
		"the watch cache is on":  {upstream(true), decorator.Func(nil).Decorate, true, ""},
		"the watch cache is off": {upstream(false), generic.UndecoratedStorage, false, ""},
		"another decorator":      {generic.RESTOptions{Decorator: otherDecorator}, otherDecorator, false, "not by StorageWithCacher"},
	} {
		t.Run(name, func(t *testing.T) {
			tuner := newTestTuner(true)
			caches := &WatchCaches{tuner: tuner.Tuner, feed: &watchcache.Feed{}}
			for _, resource := range []string{"pods", "nodes"} {
				got, err := caches.Install(test.getter).GetRESTOptions(corev1.Resource(resource), nil)
				want.NoError(t, err)
				want.Equal(t, decoratorName(got.Decorator), decoratorName(test.want))
				want.Equal(t, caches.Serves(corev1.Resource(resource)), test.served)
			}
			want.Equal(t, caches.Serves(eventsv1.SchemeGroupVersion.WithResource("events").GroupResource()), false)
			tuner.wantFallback(t, test.fallback)
		})
	}
}
