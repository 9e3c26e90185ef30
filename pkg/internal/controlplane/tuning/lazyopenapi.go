package tuning

import (
	"errors"
	"fmt"
	"net/http"

	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	extensionsdefinitions "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apiserver/pkg/features"
	genericserver "k8s.io/apiserver/pkg/server"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	openapiutil "k8s.io/apiserver/pkg/util/openapi"
	aggregatordefinitions "k8s.io/kube-aggregator/pkg/generated/openapi"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/privatefield"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/openapi"
)

// LazyOpenAPI builds the OpenAPI specs of the built-in APIs at their first request, where upstream builds them at the start.
// Upstream still serves the specs of aggregated APIs, and those of CRDs unless LazyCRDs is installed too.
//
// It takes three steps: Tuner.PrepareLazyOpenAPI before the servers are created, Install after that,
// and ReleaseDefinitions after their PrepareRun. Upstream's behaviour is unchanged unless Install succeeds.
type LazyOpenAPI struct {
	tuner *Tuner
	// These are the configurations of the three servers in the chain.
	aggregator, builtIn, crds *genericserver.Config
	prepared                  bool
	// v2 serves /openapi/v2. It is nil unless Install has succeeded.
	v2 *openapi.V2
	// aggregatorHandler is the aggregator's handler behind its filters.
	aggregatorHandler http.Handler
}

// PrepareLazyOpenAPI changes the configurations of the three servers so that Install can take over their specs later.
func (t *Tuner) PrepareLazyOpenAPI(aggregator, builtIn, crds *genericserver.Config) *LazyOpenAPI {
	l := &LazyOpenAPI{tuner: t, aggregator: aggregator, builtIn: builtIn, crds: crds}
	l.prepared = t.try("lazy OpenAPI", func() error {
		// The servers share one OpenAPI v2 configuration. Two of them get a copy, which Install can change separately.
		aggregator.OpenAPIConfig, crds.OpenAPIConfig = new(*aggregator.OpenAPIConfig), new(*crds.OpenAPIConfig)
		buildChain := aggregator.BuildHandlerChainFunc
		aggregator.BuildHandlerChainFunc = func(api http.Handler, config *genericserver.Config) http.Handler {
			l.aggregatorHandler = api
			return buildChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if l.v2 != nil && r.URL.Path == openapi.V2Path {
					l.v2.ServeHTTP(w, r)
				} else {
					api.ServeHTTP(w, r)
				}
			}), config)
		}
		return nil
	})
	return l
}

// Install takes over the specs of the built-in APIs. Call it before the aggregator's PrepareRun.
func (l *LazyOpenAPI) Install(aggregator *genericserver.GenericAPIServer) {
	if !l.prepared {
		return
	}
	if !l.tuner.try("lazy OpenAPI", func() error { return l.takeOverSpecs(aggregator) }) {
		return
	}
	l.tuner.try("fewer OpenAPI definitions", func() error { return l.narrowOtherServers(aggregator) })
}

func (l *LazyOpenAPI) takeOverSpecs(aggregator *genericserver.GenericAPIServer) error {
	builtIn, err := nextServer(aggregator)
	if err != nil {
		return err
	}
	if err := l.replaceSpecs(builtIn, l.builtIn.OpenAPIV3Config, nil); err != nil {
		return err
	}
	l.v2 = &openapi.V2{Aggregator: l.aggregatorHandler, BuiltIn: []openapi.Routes{routesOf(builtIn, l.builtIn)}}
	return nil
}

// takeOverCRDSpecs takes over the specs of the apiextensions server too. That server then starts no controllers for them.
func (l *LazyOpenAPI) takeOverCRDSpecs(
	aggregator, crds *genericserver.GenericAPIServer, lister listers.CustomResourceDefinitionLister,
) error {
	if l.v2 == nil {
		return errors.New("upstream's code serves the OpenAPI specs")
	}
	custom := openapi.NewCustomResources(lister, l.hashInputs())
	if err := l.replaceSpecs(crds, l.crds.OpenAPIV3Config, custom); err != nil {
		return err
	}
	// The aggregator's own routes are added because they too take precedence over those of a CRD.
	own := routesOf(aggregator, l.aggregator)
	own.OfAggregator = true
	l.v2.BuiltIn, l.v2.Custom = append(l.v2.BuiltIn, own, routesOf(crds, l.crds)), custom
	return nil
}

// replaceSpecs makes the server build its v3 specs on request, and give the aggregator an empty v2 spec. custom may be nil.
func (l *LazyOpenAPI) replaceSpecs(
	server *genericserver.GenericAPIServer, config *common.OpenAPIV3Config, custom *openapi.CustomResources,
) error {
	// Config.SkipOpenAPIInstallation sets the same field. But it is read when the server is created,
	// which is too early to know whether the specs can be served from here.
	skipInstallation, err := privatefield.Pointer[bool](server, "skipOpenAPIInstallation")
	if err != nil {
		return err
	}
	paths := server.Handler.NonGoRestfulMux
	openapi.InstallV3(paths, server.Handler.GoRestfulContainer.RegisteredWebServices(), config, l.hashInputs(), custom)
	paths.HandleFunc(openapi.V2Path, openapi.ServeEmptyV2)
	*skipInstallation = true
	return nil
}

// hashInputs returns what the content of a spec depends on, besides its routes and CRDs.
func (l *LazyOpenAPI) hashInputs() string {
	v3, hasEnums := l.builtIn.OpenAPIV3Config, utilfeature.DefaultFeatureGate.Enabled(features.OpenAPIEnums)
	return fmt.Sprint(version.Kubernetes, v3.Info.Version, len(v3.SecuritySchemes), hasEnums)
}

func routesOf(server *genericserver.GenericAPIServer, config *genericserver.Config) openapi.Routes {
	return openapi.Routes{Config: config.OpenAPIConfig, Services: server.Handler.GoRestfulContainer.RegisteredWebServices}
}

// narrowOtherServers keeps the aggregator and the apiextensions server from generating all of Kubernetes' definitions
// for their OpenAPI v2 specs. Each of them serves only one kind.
func (l *LazyOpenAPI) narrowOtherServers(aggregator *genericserver.GenericAPIServer) error {
	crds, err := nextServer(aggregator.NextDelegate())
	if err != nil {
		return err
	}
	if err := narrowDefinitions(aggregator, l.aggregator.OpenAPIConfig, aggregatordefinitions.GetOpenAPIDefinitions); err != nil {
		return err
	}
	return narrowDefinitions(crds, l.crds.OpenAPIConfig, extensionsdefinitions.GetOpenAPIDefinitions)
}

// narrowDefinitions makes config use only the given definitions. It first builds the server's spec from them as a test,
// because upstream exits if one is missing.
func narrowDefinitions(server *genericserver.GenericAPIServer, config *common.Config, definitions common.GetOpenAPIDefinitions) error {
	definitions = openapiutil.GetOpenAPIDefinitionsWithoutDisabledFeatures(definitions)
	trial := *config
	trial.GetDefinitions = definitions
	routes := restfuladapter.AdaptWebServices(server.Handler.GoRestfulContainer.RegisteredWebServices())
	if _, err := builder.BuildOpenAPISpecFromRoutes(routes, &trial); err != nil {
		return err
	}
	config.GetDefinitions = definitions
	return nil
}

// ReleaseDefinitions frees the OpenAPI v3 definitions that were generated to create the servers.
// A request for a spec generates them again.
func (l *LazyOpenAPI) ReleaseDefinitions() {
	if l.v2 == nil {
		return
	}
	releaseDefinitions(l.builtIn.OpenAPIV3Config)
}
