// Package removedapi finds an API that Kubernetes has removed, so that tests of upgrades need not name one.
package removedapi

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/deprecation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// API is a beta version of a resource that Kubernetes no longer serves.
type API struct {
	GroupVersion, Resource string
	// Offset is the first minor version without it, relative to the embedded one.
	Offset int
}

// Path returns the URL path that lists the resource.
func (a API) Path() string { return "/apis/" + a.GroupVersion + "/" + a.Resource }

// FindingID returns the ID under which `nacelle upgrade check` reports calls of the API.
func (a API) FindingID() string { return "api/" + a.GroupVersion + "/" + a.Resource }

// Latest returns the most recently removed beta API that the embedded Kubernetes serves as an older minor version.
func Latest(t testing.TB) API {
	t.Helper()
	for offset := 0; offset > -3; offset-- {
		var found []API
		minor := upstream.Kubernetes(t).Minor(offset)
		for kind := range scheme.Scheme.AllKnownTypes() {
			object, _ := scheme.Scheme.New(kind) // the kind is known
			if _, isResource := object.(metav1.Object); isResource && strings.Contains(kind.Version, "beta") &&
				deprecation.RemovedRelease(object) == minor {
				resource, _ := meta.UnsafeGuessKindToResource(kind)
				found = append(found, API{GroupVersion: kind.GroupVersion().String(), Resource: resource.Resource, Offset: offset})
			}
		}
		if len(found) > 0 {
			return slices.MinFunc(found, func(a, b API) int { return strings.Compare(a.Path(), b.Path()) })
		}
	}
	t.Fatal("none of the last three minor versions removed a beta API")
	return API{}
}
