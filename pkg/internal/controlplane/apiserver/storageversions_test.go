package apiserver

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestNoStorageVersionIsNewerThanTheServedVersion(t *testing.T) {
	// Kubernetes 1.33 introduced this version.
	exceptions := []schema.GroupVersionResource{{Group: "coordination.k8s.io", Version: "v1beta1", Resource: "leasecandidates"}}
	want.Equal(t, withoutNewerVersions(exceptions, 33), exceptions)
	want.Equal(t, len(withoutNewerVersions(exceptions, 32)), 0)
}
