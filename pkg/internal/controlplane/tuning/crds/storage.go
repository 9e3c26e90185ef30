package crds

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/decorator"
)

// optionsFunc is a function that implements generic.RESTOptionsGetter.
type optionsFunc func(schema.GroupResource, runtime.Object) (generic.RESTOptions, error)

func (f optionsFunc) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	return f(resource, example)
}

// StorageOptions returns the storage options for upstream's handler. Its storage gets codecs that use the real schemas.
func (s *Server) StorageOptions() generic.RESTOptionsGetter {
	return optionsFunc(func(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
		options, err := s.options.GetRESTOptions(resource, example)
		if err != nil || !s.installed() {
			return options, err
		}
		newStorage := options.Decorator
		options.Decorator = decorator.Func(func(args decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
			// If the CRD has changed since upstream read it, upstream is about to replace this storage.
			crd, err := s.upstream.Lister.Get(resource.String())
			if err != nil {
				return nil, nil, err
			}
			changed := *args.Config
			changed.Codec = &lazyCodec{server: s, crd: crd, version: versionOf(args.New), identifier: changed.Codec.Identifier()}
			args.Config = &changed
			return args.PassTo(newStorage)
		}).Decorate
		return options, nil
	})
}

func versionOf(newObject func() runtime.Object) string {
	return newObject().GetObjectKind().GroupVersionKind().Version
}

// lazyCodec is the storage codec of one version of a kind. It calls the codec that upstream builds from the real schemas,
// which exists only while objects are decoded or encoded.
type lazyCodec struct {
	server     *Server
	crd        *CRD
	version    string
	identifier runtime.Identifier
}

func (c *lazyCodec) Identifier() runtime.Identifier { return c.identifier }

func (c *lazyCodec) Encode(object runtime.Object, w io.Writer) error {
	return c.use(func(codec runtime.Codec) error { return codec.Encode(object, w) })
}

func (c *lazyCodec) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (object runtime.Object, kind *schema.GroupVersionKind, err error) {
	err = c.use(func(codec runtime.Codec) (err error) {
		object, kind, err = codec.Decode(data, defaults, into)
		return err
	})
	return object, kind, err
}

func (c *lazyCodec) use(user func(runtime.Codec) error) error {
	build := func() (*builtCRD, error) { return c.server.buildCodecs(c.crd) }
	return c.server.codecs.use(keyOf(c.crd), build, func(built *builtCRD) error {
		codec := built.codecs[c.version]
		if codec == nil {
			return fmt.Errorf("%s no longer has the version %s", c.crd.Name, c.version)
		}
		return user(codec)
	})
}
