package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/informers"

	"github.com/nacelle-k8s/nacelle/pkg/internal/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/selfbinary"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shell"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
)

// slowStart is when a start stops being quiet about upstream's complaints.
const slowStart = 30 * time.Second

// components lists the order of starting. Their times to stop add up to less
// than 5 s, not counting the shutdown delay.
func (s *server) components(ctx context.Context) []lifecycle.Component {
	slow := time.AfterFunc(slowStart, func() {
		logging.Log().Info("Starting takes unusually long; upstream's warnings follow")
		logging.Reveal()
	})
	context.AfterFunc(ctx, func() {
		slow.Stop()
		logging.Hold()
	})
	return []lifecycle.Component{
		{Name: "certificates", StopWithin: 100 * time.Millisecond, Run: s.sidecar.KeepCredentials},
		{Name: "etcd", StopWithin: 1200 * time.Millisecond, Run: s.runEtcd},
		{Name: "kube-apiserver", StopWithin: 2 * time.Second, Run: s.runAPI},
		{Name: "sidecar", StopWithin: 200 * time.Millisecond, Run: func(ctx context.Context, ready func()) error {
			ready()
			return s.sidecar.KeepCluster(ctx, s.sidecarSettled.Open)
		}},
		{Name: "controllers", StopWithin: 800 * time.Millisecond, Run: func(ctx context.Context, ready func()) error {
			ready()
			return s.controllers.Run(ctx, s.api.Loopback())
		}},
		{Name: "readiness", StopWithin: s.config.ShutdownDelay + 100*time.Millisecond, Run: func(ctx context.Context, ready func()) error {
			if s.awaitGates(ctx) {
				slow.Stop()
				s.announce()
				ready()
				<-ctx.Done()
				s.drain()
			}
			return nil
		}},
	}
}

func (s *server) runEtcd(ctx context.Context, ready func()) error {
	return s.etcd.Run(ctx, func() error {
		bind := s.etcd.CheckIdentity
		if s.plan.Founding {
			bind = s.etcd.Found
		}
		if err := bind(ctx, s.identityID); err != nil {
			return err
		}
		if err := s.plan.Commit(s.identityID); err != nil {
			return err
		}
		ready()
		return nil
	})
}

func (s *server) runAPI(ctx context.Context, ready func()) error {
	handlers := map[string]http.Handler{
		cluster.StatusPath:     http.HandlerFunc(s.serveStatus),
		cluster.ForwardPath:    s.listener,
		cluster.BinaryPath:     http.HandlerFunc(selfbinary.Serve),
		cluster.BinaryInfoPath: http.HandlerFunc(selfbinary.ServeInfo),
	}
	if s.hub != nil {
		handlers[cluster.TunnelPath] = s.hub
	}
	return s.api.Run(ctx, apiserver.Wiring{
		Listener: s.listener,
		EtcdURL:  s.etcd.URL(),
		EtcdLog:  etcd.ClientLogger(),
		Handlers: handlers,
		Gates:    s.gates(),
		Egress: func(informers informers.SharedInformerFactory) (utilnet.DialFunc, error) {
			s.nodes = informers.Core().V1().Nodes().Lister()
			router, err := tunnel.NewRouter(s.hub, s.config.DialDirectly, informers)
			return router.Dial, err
		},
	}, ready)
}

func (s *server) gates() []*lifecycle.Gate {
	return []*lifecycle.Gate{s.controllers.ManagerGate, s.controllers.SchedulerGate, s.sidecarSettled, s.notDraining}
}

func (s *server) awaitGates(ctx context.Context) bool {
	for _, gate := range s.gates() {
		for gate.Err() != nil {
			if !lifecycle.Sleep(ctx, 10*time.Millisecond) {
				return false
			}
		}
	}
	return true
}

func (s *server) announce() {
	logging.Resume()
	log := logging.Log()
	log.Info("Ready", "listen", s.listener.Addr(), "after", time.Since(s.began).Round(10*time.Millisecond))
	log.Info("To use the cluster: export KUBECONFIG=" + shell.Quote(s.config.DataDir.AdminKubeconfig()) + "; nacelle kubectl get namespaces")
	if hint := s.noNodesHint(); hint != "" {
		log.Info(hint)
	}
}

// drain gives load balancers time to see that the server is unready before it stops serving.
func (s *server) drain() {
	s.notDraining.Close(errors.New("stopping"))
	logging.Log().Info("Stopping", "delay", s.config.ShutdownDelay)
	time.Sleep(s.config.ShutdownDelay)
}
