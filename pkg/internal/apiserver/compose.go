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
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	controlplaneserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
)

// composed is ready to run.
type composed struct {
	front *genericserver.GenericAPIServer
	run   func(context.Context) error
}

// compose builds the chain of servers from upstream's constructors. The generic
// config is copied into each of the three, so it is changed before they are made.
func (s *Server) compose(wiring Wiring) (*composed, error) {
	opts := s.options
	opts.SecureServing.Listener = wiring.Listener
	opts.Etcd.StorageConfig.Transport.ServerList = []string{wiring.EtcdURL}
	etcdClientLogger = wiring.EtcdLog
	if err := s.Reload(context.Background()); err != nil {
		return nil, err
	}

	shareEtcdConnection(wiring.ShortenEtcd)
	generic, storage, err := s.newGenericConfig()
	if err != nil {
		return nil, err
	}
	informers := s.informers
	generic.ResourceTransformers = &s.credentials.encryption
	generic.RESTOptionsGetter = cachesInStep{opts.Etcd.CreateRESTOptionsGetter(storage, generic.ResourceTransformers)}
	dial, err := wiring.Egress(informers)
	if err != nil {
		return nil, err
	}
	s.adapt(generic, wiring, dial)

	kube, resolver, initializers, err := app.CreateKubeAPIServerConfig(opts, generic, informers, storage)
	if err != nil {
		return nil, err
	}
	s.credentials.watch(&kube.ControlPlane)
	renewLeasesSeldom(&kube.ControlPlane)
	kubeletTransports, err := followRenewals(&kube.KubeletClientConfig, dial)
	if err != nil {
		return nil, err
	}
	defer goruntime.KeepAlive(kubeletTransports)
	proxyTransport := kube.ControlPlane.ProxyTransport
	webhookAuth := webhook.NewDefaultAuthenticationInfoResolverWrapper(proxyTransport, generic.EgressSelector, generic.LoopbackClientConfig, generic.TracerProvider)
	chain := app.Config{Options: opts, KubeAPIs: kube}
	if chain.ApiExtensions, err = controlplaneserver.CreateAPIExtensionsConfig(*generic, informers, initializers,
		opts.CompletedOptions, opts.MasterCount, resolver, webhookAuth); err != nil {
		return nil, err
	}
	if chain.Aggregator, err = controlplaneserver.CreateAggregatorConfig(*generic, opts.CompletedOptions, informers,
		resolver, proxyTransport, kube.ControlPlane.PeerProxy, initializers); err != nil {
		return nil, err
	}
	extensions := &chain.ApiExtensions.ExtraConfig
	extensions.CRDRESTOptionsGetter = cachesInStep{extensions.CRDRESTOptionsGetter}
	specs := deferOpenAPI(&chain)
	guardMemory(&chain.Aggregator.GenericConfig.Config, estimator{wiring.Store, storage.ResourcePrefix})
	completed, err := chain.Complete()
	if err != nil {
		return nil, err
	}
	server, err := app.CreateServerChain(completed)
	if err != nil {
		return nil, err
	}

	front := server.GenericAPIServer
	front.ShutdownTimeout = closeConnectionsAfter
	if err := specs.install(front); err != nil {
		return nil, err
	}
	if err := dropRoutePatterns(specs.services()); err != nil {
		return nil, err
	}
	for path, handler := range wiring.Handlers {
		front.Handler.NonGoRestfulMux.UnlistedHandle(path, handler)
	}
	for _, gate := range wiring.Gates {
		if err := front.AddReadyzChecks(healthz.NamedCheck(gate.Name(), func(*http.Request) error { return gate.Err() })); err != nil {
			return nil, err
		}
	}
	prepared, err := server.PrepareRun()
	specs.release()
	return &composed{front, prepared.Run}, err
}

func (s *Server) adapt(generic *genericserver.Config, wiring Wiring, dial utilnet.DialFunc) {
	generic.ExternalAddress = "localhost"
	if endpoint := s.config.Cluster.Endpoint; !endpoint.IsZero() {
		generic.ExternalAddress = endpoint.String()
	}
	// Upstream files webhooks that are given by URL under ControlPlane, but a
	// tenant's admin sets those too. Etcd, and the authentication, authorization
	// and audit webhooks that only the operator sets, were already wired to dial directly.
	generic.EgressSelector = egressselector.NewEgressSelectorWithMap(map[egressselector.EgressType]utilnet.DialFunc{
		egressselector.Cluster:      dial,
		egressselector.ControlPlane: dial,
	})

	upstreamIsLongRunning := generic.LongRunningFunc
	generic.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool {
		_, ours := wiring.Handlers[r.URL.Path]
		return ours || upstreamIsLongRunning(r, info)
	}
}
