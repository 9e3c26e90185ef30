// Package decorator writes and calls a generic.StorageDecorator, whose list of arguments differs between minor versions
// of Kubernetes.
package decorator

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// Func builds the storage of a resource. Its method Decorate is a generic.StorageDecorator.
type Func func(Arguments) (storage.Interface, factory.DestroyFunc, error)

// Arguments holds the arguments of a generic.StorageDecorator.
type Arguments struct {
	Config       *storagebackend.ConfigForResource
	Prefix       string
	New, NewList func() runtime.Object
	Attributes   storage.AttrFunc

	keyOf    func(runtime.Object) (string, error)
	triggers storage.IndexerFuncs
	indexers *cache.Indexers
	newer    newerArguments
}
