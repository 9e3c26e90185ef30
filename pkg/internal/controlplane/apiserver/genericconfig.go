package apiserver

import (
	"fmt"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	openapinames "k8s.io/apiserver/pkg/endpoints/openapi"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/client-go/kubernetes"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	generatedopenapi "k8s.io/kubernetes/pkg/generated/openapi"
	"k8s.io/kubernetes/pkg/kubeapiserver"
	kubeoptions "k8s.io/kubernetes/pkg/kubeapiserver/options"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/inprocess"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sharedinformer"
)

// newGenericConfig builds the configuration that the three servers share, as upstream's BuildGenericConfig does.
// That function can't be used: it creates the first clients before the loopback configuration can be changed, and it spends
// a fifth of the start on two RSA keys for the loopback certificate. Its code for flags that Nacelle reserves is left out.
func (s *Server) newGenericConfig() (*genericserver.Config, *serverstorage.DefaultStorageFactory, error) {
	opts := s.options
	generic := genericserver.NewConfig(builtInCodecs())
	generic.Flagz = opts.Flagz
	generic.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")
	generic.LongRunningFunc = filters.BasicLongRunningRequestCheck(
		sets.NewString("watch", "proxy"), sets.NewString("attach", "exec", "proxy", "log", "portforward"))
	configureOpenAPI(generic)

	var client kubernetes.Interface
	var storage *serverstorage.DefaultStorageFactory
	for _, step := range []func() error{
		func() error { return opts.GenericServerRunOptions.ApplyTo(generic) },
		func() error { return opts.SecureServing.SecureServingOptions.ApplyTo(&generic.SecureServing) },
		func() error { return s.configureLoopback(generic) },
		func() (err error) {
			client, err = kubernetes.NewForConfig(generic.LoopbackClientConfig)
			return err
		},
		func() (err error) {
			s.informers, err = sharedinformer.NewServerFactory(generic.LoopbackClientConfig, generic.DrainedNotify())
			return err
		},
		func() error { return opts.Features.ApplyTo(generic, client, s.informers) },
		func() error {
			return opts.APIEnablement.ApplyTo(generic, controlplane.DefaultAPIResourceConfigSource(), legacyscheme.Scheme)
		},
		func() error { return opts.Traces.ApplyTo(nil, generic) },
		func() (err error) {
			storage, err = s.applyStorage(generic)
			return err
		},
		func() error { return s.applyAccessControl(generic, client) },
		func() error { return opts.Audit.ApplyTo(generic) },
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	return generic, storage, nil
}

func configureOpenAPI(generic *genericserver.Config) {
	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generatedopenapi.GetOpenAPIDefinitions)
	namer := openapinames.NewDefinitionNamer(legacyscheme.Scheme, extensions.Scheme, aggregatorscheme.Scheme)
	generic.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(definitions, namer)
	generic.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(definitions, namer)
	generic.OpenAPIConfig.Info.Title, generic.OpenAPIV3Config.Info.Title = "Kubernetes", "Kubernetes"
}

// applyStorage applies the etcd options, and returns the storage factory for the built-in resources.
func (s *Server) applyStorage(generic *genericserver.Config) (*serverstorage.DefaultStorageFactory, error) {
	etcd := s.options.Etcd
	etcd.StorageConfig.Transport.TracerProvider = generic.TracerProvider
	config := kubeapiserver.NewStorageFactoryConfigEffectiveVersion(generic.EffectiveVersion)
	config.ResourceEncodingOverrides = withoutNewerVersions(config.ResourceEncodingOverrides, kubeflags.ServedMinor())
	config.APIResourceConfig = generic.MergedResourceConfig
	config.DefaultResourceEncoding.SetEffectiveVersion(generic.EffectiveVersion)
	storage, err := config.Complete(etcd).New()
	if err != nil {
		return nil, err
	}
	storage.StorageConfig.StorageObjectCountTracker = generic.StorageObjectCountTracker
	return storage, etcd.ApplyWithStorageFactoryTo(storage, generic)
}

// applyAccessControl sets up authentication and authorization. It adds an authenticator for requests from inside the process.
func (s *Server) applyAccessControl(generic *genericserver.Config, client kubernetes.Interface) (err error) {
	ctx := wait.ContextForChannel(generic.DrainedNotify())
	authentication := s.options.Authentication
	apply := func(tokenFile string) error {
		// Replace the struct instead of changing its field. The flag points to the old struct, so /flagz still shows the user's path.
		authentication.TokenFile = &kubeoptions.TokenFileAuthenticationOptions{TokenFile: tokenFile}
		return authentication.ApplyTo(ctx, &generic.Authentication, generic.SecureServing, nil,
			generic.OpenAPIConfig, generic.OpenAPIV3Config, client, s.informers, generic.APIServerID)
	}
	if path := authentication.TokenFile.TokenFile; path != "" {
		err = withNormalizedTokenFile(path, apply)
	} else {
		err = apply("")
	}
	if err != nil {
		return err
	}
	inProcess := authenticator.RequestFunc(inprocess.Authenticate)
	generic.Authentication.Authenticator = union.New(inProcess, generic.Authentication.Authenticator)
	if err := s.applyAuthorizer(ctx, generic, client); err != nil {
		return fmt.Errorf("authorization: %w", err)
	}
	return nil
}
