package apiserver

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// withoutNewerVersions removes the storage versions that the served version of Kubernetes didn't have yet.
//
// Upstream chooses a storage version that the previous minor version can read, also when it emulates an older one. But it
// has a list of exceptions, which it applies whatever it emulates. The former binary could not read what those write.
func withoutNewerVersions(exceptions []schema.GroupVersionResource, served cluster.Minor) []schema.GroupVersionResource {
	return slices.DeleteFunc(slices.Clone(exceptions), func(resource schema.GroupVersionResource) bool {
		example, hasLifecycle := exampleOf(resource).(interface{ APILifecycleIntroduced() (major, minor int) })
		if !hasLifecycle {
			return false
		}
		_, introduced := example.APILifecycleIntroduced()
		return cluster.Minor(introduced) > served
	})
}

// ErrUnknownKind means that an object is stored in an API version that this binary no longer has.
var ErrUnknownKind = errors.New("this version of Kubernetes can't read them")

// StoredPrerelease returns the kind of a built-in object as it is stored in etcd, if that is in an alpha or beta version.
func StoredPrerelease(stored []byte) (kind schema.GroupVersionKind, found bool) {
	_, decoded, err := legacyscheme.Codecs.UniversalDeserializer().Decode(stored, nil, &runtime.Unknown{})
	if err != nil || decoded == nil || !isPrerelease(decoded.Version) {
		return kind, false
	}
	return *decoded, true
}

// Migrate returns a stored object in the API version in which the server now stores its kind. It returns nil if that version is
// no newer. It also works for resources that are not served. It must not be called before the API server runs.
func (s *Server) Migrate(kind schema.GroupVersionKind, stored []byte) ([]byte, error) {
	example, err := legacyscheme.Scheme.New(kind.GroupKind().WithVersion(runtime.APIVersionInternal))
	if err != nil || !legacyscheme.Scheme.Recognizes(kind) {
		return nil, ErrUnknownKind
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	storage, err := s.storage.NewConfig(resource.GroupResource(), example)
	if err != nil {
		return nil, err
	}
	current, found := storage.EncodeVersioner.KindForGroupVersionKinds([]schema.GroupVersionKind{kind})
	if !found || !legacyscheme.Scheme.Recognizes(current) || version.CompareKubeAwareVersionStrings(current.Version, kind.Version) <= 0 {
		return nil, nil
	}
	object, _, err := storage.Codec.Decode(stored, nil, example)
	if err != nil {
		return nil, err
	}
	return runtime.Encode(storage.Codec, object)
}
