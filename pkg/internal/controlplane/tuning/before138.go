//go:build !kubernetes1.38

package tuning

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	informers "k8s.io/client-go/informers/admissionregistration/v1"
	clients "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/validatingadmissionpolicystatus"
)

// newStorage is a generic.StorageDecorator. It ignores the indexes, which only make upstream's cache faster.
func (w *WatchCaches) newStorage(config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	store, closeStore, err := generic.NewRawStorage(config, newObject, newList, prefix)
	if err != nil {
		return nil, nil, err
	}
	return w.cacheOver(store, closeStore, config, prefix, newObject, newList, attributes)
}

func newUpstreamPolicyStatusController(_ context.Context, policies informers.ValidatingAdmissionPolicyInformer,
	client clients.ValidatingAdmissionPolicyInterface, checker *validating.TypeChecker,
) (*validatingadmissionpolicystatus.Controller, error) {
	return validatingadmissionpolicystatus.NewController(policies, client, checker)
}
