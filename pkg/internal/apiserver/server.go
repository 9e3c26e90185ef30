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
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shortcut"
)

// closeConnectionsAfter bounds the wait, when stopping, for streams such as `logs -f`.
const closeConnectionsAfter = time.Second

// Wiring is what the API server is connected to once the rest exists.
type Wiring struct {
	Listener net.Listener
	EtcdURL  string
	EtcdLog  *zap.Logger
	Store    Store
	// ShortenEtcd wraps a client of etcd in one that takes a shorter way.
	ShortenEtcd func(etcdserverpb.KVClient) etcdserverpb.KVClient
	// Egress makes the dialer for every address that a tenant can set, from the server's own informers.
	Egress func(informers.SharedInformerFactory) (utilnet.DialFunc, error)
	// Handlers serve extra paths behind authentication and authorization, with no time limit.
	Handlers map[string]http.Handler
	// Gates are extra conditions of /readyz.
	Gates []*lifecycle.Gate
}

// Server is one kube-apiserver.
type Server struct {
	config      Config
	flags       *options.ServerRunOptions
	options     options.CompletedOptions
	credentials *credentials

	gates     []*lifecycle.Gate
	loopback  *rest.Config
	shortcut  *shortcut.Transport
	informers informers.SharedInformerFactory
	// working is closed when the API first works.
	working chan struct{}
	client  rest.Interface
}

// Run serves until ctx ends. It calls ready when the API works, whatever the gates say.
//
// Upstream treats a cancellation during its start as fatal. So if ctx ends
// before ready, Run returns with the server still running, and the process must exit.
func (s *Server) Run(ctx context.Context, wiring Wiring, ready func()) error {
	s.gates, s.shortcut, s.working = wiring.Gates, shortcut.New(), make(chan struct{})
	stop := make(chan struct{})
	composed, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- s.serve(wait.ContextForChannel(stop), wiring, composed) }()

	select {
	case <-composed:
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

func (s *Server) serve(ctx context.Context, wiring Wiring, composed chan<- struct{}) error {
	server, err := s.compose(wiring)
	if err != nil {
		return err
	}
	if err := makeHooksPatient(server.front); err != nil {
		return err
	}
	api := server.front.Handler.FullHandlerChain
	server.front.Handler.FullHandlerChain = holdUntil(s.working, s.credentials.admins.guard(api))
	s.shortcut.Open(api)
	s.loopback = server.front.LoopbackClientConfig
	client, err := discovery.NewDiscoveryClientForConfig(s.loopback)
	if err != nil {
		return err
	}
	s.client = client.RESTClient()
	close(composed)
	return server.run(ctx)
}

// Loopback returns an all-powerful credential that is valid only inside this process.
func (s *Server) Loopback() *rest.Config { return rest.CopyConfig(s.loopback) }

// Informers returns the server's own caches, which are filled by the time it is ready.
func (s *Server) Informers() informers.SharedInformerFactory { return s.informers }

// Health names the API server's own readiness checks that fail, or returns nil.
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
