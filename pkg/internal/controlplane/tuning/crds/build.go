package crds

import (
	"net/http"
	"time"

	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/decorator"
)

// builtCRD holds what upstream builds from the real schemas of one CRD.
type builtCRD struct {
	// codecs holds the storage codec of each version.
	codecs map[string]runtime.Codec
	// handler serves writes. It is nil if only the codecs were built.
	handler      http.Handler
	closeStorage []factory.DestroyFunc
}

func (s *builtCRD) close() {
	for _, closeStorage := range s.closeStorage {
		closeStorage()
	}
}

// buildWriteHandler builds a handler that validates and writes the CRD's objects. It has a storage of its own,
// so closing it ends no watch. That storage needs no watch cache, because the handler never lists.
func (s *Server) buildWriteHandler(packed *CRD) (*builtCRD, error) {
	crd, err := Unpack(packed)
	if err != nil {
		return nil, err
	}
	editSchemas(crd, func(schema *extensionsv1.JSONSchemaProps) { schema.Description = "" })
	built, err := s.build(crd, s.upstream.SharedSchemas, generic.UndecoratedStorage)
	if err != nil {
		return nil, err
	}
	// Watches are about to decode what is written, so share the codecs with them.
	shared := func() (*builtCRD, error) { return &builtCRD{codecs: built.codecs}, nil }
	_ = s.codecs.use(keyOf(packed), shared, func(*builtCRD) error { return nil }) // a watch reports its own failure
	return built, nil
}

// buildCodecs builds only the CRD's storage codecs. It leaves out the rules and server-side apply, which are slow to build.
func (s *Server) buildCodecs(packed *CRD) (*builtCRD, error) {
	crd, err := Unpack(packed)
	if err != nil {
		return nil, err
	}
	editSchemas(crd, func(schema *extensionsv1.JSONSchemaProps) { schema.Description, schema.XValidations = "", nil })
	built, err := s.build(crd, nil, decorator.Func(noStorage).Decorate)
	if err != nil {
		return nil, err
	}
	return &builtCRD{codecs: built.codecs}, nil
}

// noStorage is the storage of a handler that never gets a request.
func noStorage(decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
	return struct{ storage.Interface }{}, func() {}, nil
}

// build creates one of upstream's handlers that knows only this CRD. It removes the schemas from crd.
func (s *Server) build(crd *CRD, sharedSchemas map[string]*spec.Schema, newStorage generic.StorageDecorator) (*builtCRD, error) {
	built := &builtCRD{codecs: map[string]runtime.Codec{}}
	source := &singleCRD{CustomResourceDefinitionLister: s.upstream.Lister, uid: crd.UID, unpacked: crd}
	config, extra := s.config.GenericConfig, s.config.ExtraConfig
	// The arguments that are nil serve discovery and CRDs' events, which this handler never gets.
	handler, err := extensionsserver.NewCustomResourceDefinitionHandler(nil, nil, source, s.notFound(),
		built.recordStorage(s.options, newStorage), config.AdmissionControl, nil, extra.ServiceResolver, extra.AuthResolverWrapper,
		extra.MasterCount, s.upstream.Server.Authorizer, config.RequestTimeout, time.Duration(config.MinRequestTimeout)*time.Second,
		sharedSchemas, config.MaxRequestBodyBytes)
	if err != nil {
		return nil, err
	}
	// This makes the handler build now what it would at the kind's first request.
	if _, err := handler.GetCustomResourceListerCollectionDeleter(crd); err != nil {
		built.close()
		return nil, err
	}
	built.handler, source.unpacked = handler, nil
	for i := range crd.Spec.Versions {
		crd.Spec.Versions[i].Schema = nil // the handler keeps the spec, but has no more use for its schemas
	}
	return built, nil
}

// recordStorage returns storage options that use newStorage, and that record each version's codec and storage in s.
func (s *builtCRD) recordStorage(getter generic.RESTOptionsGetter, newStorage generic.StorageDecorator) generic.RESTOptionsGetter {
	return optionsFunc(func(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
		options, err := getter.GetRESTOptions(resource, example)
		options.CountMetricPollPeriod = 0 // the storage that serves reads counts the objects
		options.Decorator = decorator.Func(func(args decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
			store, closeStorage, err := args.PassTo(newStorage)
			if err == nil {
				s.codecs[versionOf(args.New)], s.closeStorage = args.Config.Codec, append(s.closeStorage, closeStorage)
			}
			return store, closeStorage, err
		}).Decorate
		return options, err
	})
}
