package apiserver

import (
	"fmt"
	"net/http"

	"github.com/emicklei/go-restful/v3"
	extensionsdefinitions "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apiserver/pkg/features"
	genericserver "k8s.io/apiserver/pkg/server"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	openapiutil "k8s.io/apiserver/pkg/util/openapi"
	aggregatordefinitions "k8s.io/kube-aggregator/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"

	"github.com/nacelle-k8s/nacelle/pkg/internal/openapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// lazyOpenAPI takes over the specs of the built-in APIs. Those of CRDs and aggregated APIs stay upstream's.
type lazyOpenAPI struct {
	config  *genericserver.Config
	builtIn *genericserver.GenericAPIServer
}

// deferOpenAPI is called before the servers are made, and install afterwards.
func deferOpenAPI(chain *app.Config) *lazyOpenAPI {
	lazy := &lazyOpenAPI{config: chain.KubeAPIs.ControlPlane.Generic}
	lazy.config.SkipOpenAPIInstallation = true
	front := &chain.Aggregator.GenericConfig.Config
	defineOnly(front, aggregatordefinitions.GetOpenAPIDefinitions)
	defineOnly(&chain.ApiExtensions.GenericConfig.Config, extensionsdefinitions.GetOpenAPIDefinitions)

	buildChain := front.BuildHandlerChainFunc
	front.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
		v2 := &openapi.V2{Aggregator: api, Config: lazy.config.OpenAPIConfig, BuiltIn: lazy.services}
		return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == openapi.V2Path {
				v2.ServeHTTP(w, r)
			} else {
				api.ServeHTTP(w, r)
			}
		}), config)
	}
	return lazy
}

// defineOnly spares a server that has a single kind from making all of Kubernetes' definitions for its version 2.
func defineOnly(config *genericserver.Config, definitions common.GetOpenAPIDefinitions) {
	narrowed := *config.OpenAPIConfig
	narrowed.GetDefinitions = openapiutil.GetOpenAPIDefinitionsWithoutDisabledFeatures(definitions)
	config.OpenAPIConfig = &narrowed
}

func (l *lazyOpenAPI) services() []*restful.WebService {
	return l.builtIn.Handler.GoRestfulContainer.RegisteredWebServices()
}

func (l *lazyOpenAPI) install(front *genericserver.GenericAPIServer) error {
	builtIn, isGeneric := front.NextDelegate().(*genericserver.GenericAPIServer)
	if !isGeneric {
		return fmt.Errorf("this version of Kubernetes puts a %T behind its aggregator", front.NextDelegate())
	}
	l.builtIn = builtIn
	paths := builtIn.Handler.NonGoRestfulMux
	paths.HandleFunc(openapi.V2Path, openapi.NoV2)
	v3 := l.config.OpenAPIV3Config
	edition := fmt.Sprint(version.Kubernetes, v3.Info.Version, len(v3.SecuritySchemes), utilfeature.DefaultFeatureGate.Enabled(features.OpenAPIEnums))
	return openapi.InstallV3(paths, l.services(), v3, edition)
}

// release drops the definitions that the servers were made from. A spec that needs them makes them again.
func (l *lazyOpenAPI) release() {
	v3 := l.config.OpenAPIV3Config
	v3.Definitions, v3.GetOperationIDAndTagsFromRoute = nil, nil // the second is a builder's, and holds them too
}
