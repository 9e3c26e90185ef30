package kubeadmimport

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// protobufPrefix starts each built-in object that is stored as protobuf.
const protobufPrefix = "k8s\x00"

// removedAPIs collects the objects that are stored in an API version which this binary's Kubernetes no longer has. An object
// stays in the version in which it was last written, so an old cluster can have them. Both fields map a kind to one etcd key.
type removedAPIs struct {
	// unreadable holds the kinds that now have a stable version. One such object would make every list of its kind fail.
	unreadable map[string]string
	// abandoned holds the other kinds, which are gone or off by default.
	abandoned map[string]string
}

func newRemovedAPIs() removedAPIs {
	return removedAPIs{unreadable: map[string]string{}, abandoned: map[string]string{}}
}

// check records the object if its API version is removed. Custom resources are stored as JSON, and need no check.
func (r removedAPIs) check(key string, plain []byte) {
	encoded, isProtobuf := bytes.CutPrefix(plain, []byte(protobufPrefix))
	var envelope runtime.Unknown
	if !isProtobuf || envelope.Unmarshal(encoded) != nil {
		return
	}
	kind := envelope.GroupVersionKind()
	if !scheme.Scheme.IsGroupRegistered(kind.Group) || scheme.Scheme.Recognizes(kind) {
		return
	}
	found := r.abandoned
	if scheme.Scheme.Recognizes(kind.GroupKind().WithVersion("v1")) {
		found = r.unreadable
	}
	found[envelope.APIVersion+" "+kind.Kind] = key
}

func (r removedAPIs) err() error {
	if len(r.unreadable) == 0 {
		return nil
	}
	return fmt.Errorf("the snapshot has objects in API versions that this Nacelle can't read: %q\n"+
		"Delete those objects, or rewrite them with `kubectl get KIND -A -o json | kubectl replace -f -`, and save the snapshot again",
		describeKinds(r.unreadable))
}

func (r removedAPIs) warnings() []string {
	if len(r.abandoned) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("these API versions are gone from Kubernetes, so their objects can't be read: %q",
		describeKinds(r.abandoned))}
}

func describeKinds(keys map[string]string) (described []string) {
	for _, kind := range slices.Sorted(maps.Keys(keys)) {
		described = append(described, kind+", such as "+keys[kind])
	}
	return described
}
