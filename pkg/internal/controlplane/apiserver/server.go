package apiserver

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.uber.org/zap"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/inprocess"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver/memorylimit"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/sharedinformer"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/watchcache"
)

// closeConnectionsAfter is how long a stopping server waits for streams such as `kubectl logs -f`.
const closeConnectionsAfter = time.Second

// Store is what the API server needs to know about the embedded etcd.
type Store interface {
	memorylimit.Store
	// NeedsStockClients reports whether each resource must have its own gRPC connection to etcd and send all requests over it.
	NeedsStockClients() bool
}

// Wiring connects the API server to the other parts of the process. Unlike Config, it is known only once those exist.
type Wiring struct {
	Listener net.Listener
	EtcdURL  string
	EtcdLog  *zap.Logger
	Store    Store
	// DialEtcd, if set, opens the connections to EtcdURL.
	DialEtcd utilnet.DialFunc
	// WrapEtcd wraps each client that reaches etcd over gRPC, so that etcd's errors become the right HTTP statuses.
	WrapEtcd func(etcdserverpb.KVClient) etcdserverpb.KVClient
	// DirectEtcd wraps an etcd client in one that calls the embedded etcd directly. It is not used with --tuning=false.
	DirectEtcd func(etcdserverpb.KVClient) etcdserverpb.KVClient
	// LocalEtcd reads the embedded etcd's data for lists and watches. It is not used with --tuning=false.
	LocalEtcd watchcache.Database
	// Egress returns the dialer for every address that a tenant can set. It is given the API server's informers.
	Egress func(informers.SharedInformerFactory) (utilnet.DialFunc, error)
	// Admission, if set, returns a last admission check for the built-in resources, or nil. It is given the same informers.
	Admission func(informers.SharedInformerFactory) admission.Interface
	// Handlers serve extra paths, behind authentication and authorization and with no time limit.
	Handlers map[string]http.Handler
	// Filter, if set, wraps the handling of every request from the network. It comes before authentication.
	Filter func(http.Handler) http.Handler
	// Gates are extra readiness checks for /readyz.
	Gates []*lifecycle.Gate
	// Components returns the health of "scheduler" and of "controller-manager", for componentstatuses.
	Components func() map[string]error
	// OnAPICall, if set, is told of clients' requests for alpha and beta APIs. It must not block.
	OnAPICall func(APICall)
	// NetworkPolicyWarning, if set, returns the warning for a client that writes a NetworkPolicy, or "".
	NetworkPolicyWarning func() string
}

// Server is one kube-apiserver.
type Server struct {
	config      Config
	flags       *options.ServerRunOptions
	options     options.CompletedOptions
	credentials *credentials
	warnings    []string

	gates     []*lifecycle.Gate
	loopback  *rest.Config
	inProcess *inprocess.Transport
	informers *sharedinformer.ServerFactory
	storage   *serverstorage.DefaultStorageFactory
	// built is closed when the server has been built.
	built chan struct{}
	// working is closed when the API server's own readiness checks first pass.
	working chan struct{}
	client  rest.Interface
}

// Run serves until ctx ends. It calls ready when the API server's own readiness checks pass, without waiting for wiring.Gates.
//
// Upstream treats a cancellation during its start as fatal. So if ctx ends before ready is called,
// Run returns with the server still running, and the process must exit.
func (s *Server) Run(ctx context.Context, wiring Wiring, ready func()) error {
	s.gates, s.inProcess, s.working = wiring.Gates, inprocess.New(), make(chan struct{})
	stop := make(chan struct{})
	stopped := make(chan error, 1)
	go func() { stopped <- s.serve(wait.ContextForChannel(stop), wiring) }()

	select {
	case <-s.built:
	case err := <-stopped:
		return err
	case <-ctx.Done():
		return nil
	}
	for s.Health(ctx) != nil {
		select {
		case <-time.After(10 * time.Millisecond):
		case err := <-stopped:
			return err
		case <-ctx.Done():
			return nil
		}
	}
	close(s.working)
	ready()
	defer context.AfterFunc(ctx, func() { close(stop) })()
	return <-stopped
}

// serve builds the server, closes s.built, and runs the server until ctx ends.
func (s *Server) serve(ctx context.Context, wiring Wiring) error {
	chain, err := s.buildChain(wiring)
	if err != nil {
		return err
	}
	api := chain.aggregator.Handler.FullHandlerChain
	filtered := s.credentials.admins.rejectRevoked(api)
	if wiring.Filter != nil {
		filtered = wiring.Filter(filtered)
	}
	chain.aggregator.Handler.FullHandlerChain = watchcache.WithAbort(holdUntil(s.working, filtered))
	s.inProcess.Open(api)
	s.loopback = chain.aggregator.LoopbackClientConfig
	client, err := discovery.NewDiscoveryClientForConfig(s.loopback)
	if err != nil {
		return err
	}
	s.client = client.RESTClient()
	close(s.built)
	return chain.run(ctx)
}

// Built is closed once Run has built the server. That replaces variables of client-go, so no client may be made meanwhile.
func (s *Server) Built() <-chan struct{} { return s.built }

// Loopback returns a client configuration with full privileges. Its credential is valid only inside this process.
func (s *Server) Loopback() *rest.Config { return rest.CopyConfig(s.loopback) }

// Informers returns the API server's informers. Their caches are synced by the time the server is ready.
func (s *Server) Informers() *sharedinformer.ServerFactory { return s.informers }

// Health returns an error that names the API server's own readiness checks that fail, or nil if all pass.
func (s *Server) Health(ctx context.Context) error {
	request := s.client.Get().AbsPath("/readyz").MaxRetries(0)
	for _, gate := range s.gates {
		request.Param("exclude", gate.Name())
	}
	body, err := request.DoRaw(ctx)
	var failing []string
	for line := range strings.Lines(string(body)) {
		if check, failed := strings.CutPrefix(line, "[-]"); failed {
			name, _, _ := strings.Cut(check, " ")
			failing = append(failing, name)
		}
	}
	if len(failing) > 0 {
		return fmt.Errorf("failing checks: %s", strings.Join(failing, ", "))
	}
	return err
}
