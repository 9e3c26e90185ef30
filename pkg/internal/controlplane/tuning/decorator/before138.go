//go:build !kubernetes1.38

package decorator

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// newerArguments holds the arguments that not every minor version has.
type newerArguments struct{}

// Decorate calls f.
func (f Func) Decorate(config *storagebackend.ConfigForResource, prefix string, keyOf func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	return f(Arguments{
		Config: config, Prefix: prefix, New: newObject, NewList: newList, Attributes: attributes,
		keyOf: keyOf, triggers: triggers, indexers: indexers, newer: newerArguments{},
	})
}

// PassTo calls another decorator.
func (a Arguments) PassTo(next generic.StorageDecorator) (storage.Interface, factory.DestroyFunc, error) {
	return next(a.Config, a.Prefix, a.keyOf, a.New, a.NewList, a.Attributes, a.triggers, a.indexers)
}
