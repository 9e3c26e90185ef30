package apiserver

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/deprecation"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kubernetes/pkg/api/legacyscheme"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/inprocess"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// APICall is an authorized request for an alpha or beta version of a built-in resource.
type APICall struct {
	Resource        schema.GroupVersionResource
	User, UserAgent string
}

// observeAPICalls passes each APICall of a client outside the process to onCall, which may be nil. The controllers don't
// count: some of them read every resource that is served, and they stop when it no longer is.
func observeAPICalls(config *genericserver.Config, onCall func(APICall)) {
	if onCall == nil {
		return
	}
	buildChain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			info, _ := request.RequestInfoFrom(r.Context())
			resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
			if info.IsResourceRequest && isPrerelease(info.APIVersion) && exampleOf(resource) != nil {
				caller, _ := request.UserFrom(r.Context())
				if _, isOwn, _ := inprocess.Authenticate(r); !isOwn && caller.GetName() != user.APIServerUser {
					onCall(APICall{Resource: resource, User: caller.GetName(), UserAgent: r.UserAgent()})
				}
			}
			api.ServeHTTP(w, r)
		}), config)
	}
}

func isPrerelease(version string) bool { return IsAlpha(version) || strings.Contains(version, "beta") }

// IsAlpha reports whether an API version is alpha. Any release may remove such a version without notice.
func IsAlpha(version string) bool { return strings.Contains(version, "alpha") }

// exampleOf returns an empty object of a built-in resource, or nil if there is no such resource.
func exampleOf(resource schema.GroupVersionResource) runtime.Object {
	for name := range legacyscheme.Scheme.KnownTypes(resource.GroupVersion()) {
		kind := resource.GroupVersion().WithKind(name)
		if plural, _ := meta.UnsafeGuessKindToResource(kind); plural == resource {
			example, _ := legacyscheme.Scheme.New(kind) // the kind is known
			return example
		}
	}
	return nil
}

// RemovedIn returns the first version of Kubernetes that no longer serves a built-in resource, or zero if none is announced.
func RemovedIn(resource schema.GroupVersionResource) cluster.Minor {
	return cluster.MinorOf(deprecation.RemovedRelease(exampleOf(resource)) + ".0")
}
