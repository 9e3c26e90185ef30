package apiserver

import (
	"context"
	"net/http"
	goruntime "runtime"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/pkg/server/healthz"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/webhook"
	clientfeatures "k8s.io/client-go/features"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	controlplaneserver "k8s.io/kubernetes/pkg/controlplane/apiserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/memorylimit"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning"
)

// serverChain is upstream's chain of three servers, ready to run: the aggregator, the built-in APIs, and CRDs.
type serverChain struct {
	// aggregator receives every request, and delegates to the other two.
	aggregator *genericserver.GenericAPIServer
	run        func(context.Context) error
}

// buildChain builds the servers with upstream's constructors. They copy the generic configuration
// for each of the three servers, so all changes to it come first.
func (s *Server) buildChain(wiring Wiring) (*serverChain, error) {
	tuner := tuning.New(s.config.Tuning)
	tuner.ShareQueueTimer()
	clientfeatures.ReplaceFeatureGates(trackingGates{clientfeatures.FeatureGates()})
	opts := s.options
	opts.SecureServing.Listener = wiring.Listener
	opts.Etcd.StorageConfig.Transport.ServerList = []string{wiring.EtcdURL}
	if wiring.DialEtcd != nil {
		lookup := func(egressselector.NetworkContext) (utilnet.DialFunc, error) { return wiring.DialEtcd, nil }
		opts.Etcd.StorageConfig.Transport.EgressLookup = lookup
	}
	etcdClientLogger = wiring.EtcdLog
	if err := s.Reload(context.Background()); err != nil {
		return nil, err
	}

	wrapEtcdClients(wiring.WrapEtcd)
	if !wiring.Store.NeedsStockClients() {
		tuner.ShareEtcdConnection(wiring.DirectEtcd)
	}
	generic, storage, err := s.newGenericConfig()
	if err != nil {
		return nil, err
	}
	tuner.TrimInformers(&s.informers.Trimmer)
	tuner.NarrowTrustInformer(generic.LoopbackClientConfig)
	generic.ResourceTransformers = &s.credentials.encryption
	caches := tuner.NewWatchCaches(wiring.LocalEtcd)
	generic.RESTOptionsGetter = caches.Install(s.storageOptions(storage, generic.ResourceTransformers))
	dial, err := wiring.Egress(s.informers)
	if err != nil {
		return nil, err
	}
	s.applyWiring(generic, wiring, dial)

	configs, err := s.newChainConfig(generic, storage)
	if err != nil {
		return nil, err
	}
	builtIn := &configs.KubeAPIs.ControlPlane
	aggregator, crds := &configs.Aggregator.GenericConfig.Config, configs.ApiExtensions
	s.credentials.addCertificateProviders(builtIn)
	s.addAdmission(builtIn.Generic, wiring)
	kubeletTransports, err := prepareKubeletTransports(&configs.KubeAPIs.KubeletClientConfig, dial)
	if err != nil {
		return nil, err
	}
	defer goruntime.KeepAlive(kubeletTransports)

	tuner.RenewLeasesLessOften(builtIn)
	aggregator.RESTOptionsGetter = caches.Install(aggregator.RESTOptionsGetter)
	crds.GenericConfig.RESTOptionsGetter = caches.Install(crds.GenericConfig.RESTOptionsGetter)
	crds.ExtraConfig.CRDRESTOptionsGetter = caches.Install(crds.ExtraConfig.CRDRESTOptionsGetter)
	lazyCRDs := tuner.PrepareLazyCRDs(crds)
	lazyOpenAPI := tuner.PrepareLazyOpenAPI(aggregator, builtIn.Generic, &crds.GenericConfig.Config)
	memorylimit.Install(aggregator, wiring.Store, storage.ResourcePrefix, caches.Serves)
	serveComponentStatuses(aggregator, wiring.Components, storage)
	observeAPICalls(aggregator, wiring.OnAPICall)
	warnOfNetworkPolicies(aggregator, wiring.NetworkPolicyWarning)
	s.storage = storage
	return createServers(configs, wiring, tuner, lazyOpenAPI, lazyCRDs)
}

// newChainConfig derives the configurations of the three servers from the generic one, as upstream's NewConfig does.
func (s *Server) newChainConfig(generic *genericserver.Config, storage *serverstorage.DefaultStorageFactory) (*app.Config, error) {
	opts := s.options
	builtIn, resolver, initializers, err := app.CreateKubeAPIServerConfig(opts, generic, s.informers, storage)
	if err != nil {
		return nil, err
	}
	proxyTransport := builtIn.ControlPlane.ProxyTransport
	webhookAuth := webhook.NewDefaultAuthenticationInfoResolverWrapper(
		proxyTransport, generic.EgressSelector, generic.LoopbackClientConfig, generic.TracerProvider)
	crds, err := controlplaneserver.CreateAPIExtensionsConfig(
		*generic, s.informers, initializers, opts.CompletedOptions, opts.MasterCount, resolver, webhookAuth)
	if err != nil {
		return nil, err
	}
	aggregator, err := controlplaneserver.CreateAggregatorConfig(
		*generic, opts.CompletedOptions, s.informers, resolver, proxyTransport, builtIn.ControlPlane.PeerProxy, initializers)
	if err != nil {
		return nil, err
	}
	return &app.Config{Options: opts, KubeAPIs: builtIn, ApiExtensions: crds, Aggregator: aggregator}, nil
}

// createServers creates the servers from their configurations, and adds Nacelle's handlers and readiness checks.
func createServers(
	configs *app.Config, wiring Wiring, tuner *tuning.Tuner, lazyOpenAPI *tuning.LazyOpenAPI, lazyCRDs *tuning.LazyCRDs,
) (*serverChain, error) {
	completed, err := configs.Complete()
	if err != nil {
		return nil, err
	}
	server, err := app.CreateServerChain(completed)
	if err != nil {
		return nil, err
	}

	aggregator := server.GenericAPIServer
	aggregator.ShutdownTimeout = closeConnectionsAfter
	lazyOpenAPI.Install(aggregator)
	lazyCRDs.Install(aggregator, lazyOpenAPI)
	tuner.DropRoutePatterns(aggregator)
	for path, handler := range wiring.Handlers {
		aggregator.Handler.NonGoRestfulMux.UnlistedHandle(path, handler)
	}
	for _, gate := range wiring.Gates {
		check := healthz.NamedCheck(gate.Name(), func(*http.Request) error { return gate.Err() })
		if err := aggregator.AddReadyzChecks(check); err != nil {
			return nil, err
		}
	}
	prepared, err := server.PrepareRun()
	if err != nil {
		return nil, err
	}
	lazyOpenAPI.ReleaseDefinitions()
	tuner.ShrinkRoutes(aggregator)
	tuner.ShrinkAPIGroups(aggregator)
	wrapPostStartHooks(aggregator.PostStartHooks(), tuner)
	return &serverChain{aggregator, prepared.Run}, nil
}

// applyWiring sets the external address, the dialer for outgoing connections, and which requests have no time limit.
func (s *Server) applyWiring(generic *genericserver.Config, wiring Wiring, dial utilnet.DialFunc) {
	generic.ExternalAddress = "localhost"
	if endpoint := s.config.Cluster.Endpoint; !endpoint.IsZero() {
		generic.ExternalAddress = endpoint.String()
	}
	// Upstream treats webhooks that are given by URL as ControlPlane egress. A tenant's admin can set those, so they use
	// dial too. The clients for etcd and for the authentication, authorization and audit webhooks already exist and dial
	// directly. Only the person who runs the server can set their addresses.
	generic.EgressSelector = egressselector.NewEgressSelectorWithMap(map[egressselector.EgressType]utilnet.DialFunc{
		egressselector.Cluster:      dial,
		egressselector.ControlPlane: dial,
	})

	upstreamIsLongRunning := generic.LongRunningFunc
	generic.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool {
		_, isExtraPath := wiring.Handlers[r.URL.Path]
		return isExtraPath || upstreamIsLongRunning(r, info)
	}
}
