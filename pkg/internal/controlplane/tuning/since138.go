//go:build kubernetes1.38

package tuning

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/validatingadmissionpolicystatus"
)

// newStorage is a generic.StorageDecorator. It ignores the indexes, which only make upstream's cache faster.
func (w *WatchCaches) newStorage(config *storagebackend.ConfigForResource, prefix string, _ generic.CacheKeyFunc, nameOf storage.ReverseKeyFunc,
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	store, closeStore, err := generic.NewRawStorage(config, newObject, newList, nameOf, prefix)
	if err != nil {
		return nil, nil, err
	}
	return w.cacheOver(store, closeStore, config, prefix, newObject, newList, attributes)
}

var newUpstreamPolicyStatusController = validatingadmissionpolicystatus.NewController
