package server

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/informers"

	"github.com/nacelle-k8s/nacelle/pkg/internal/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
	"github.com/nacelle-k8s/nacelle/pkg/internal/replica"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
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
	// These differ between a lone server and a replica.
	first := lifecycle.Component{Name: "certificates", StopWithin: 100 * time.Millisecond}
	member := lifecycle.Component{Name: "etcd", StopWithin: 1200 * time.Millisecond}
	var keepCluster, runControllers func(context.Context) error
	if s.replica == nil {
		first.Run, member.Run = s.sidecar.KeepCredentials, s.runLoneMember
		keepCluster = func(ctx context.Context) error { return s.sidecar.KeepCluster(ctx, s.sidecarSettled.Open) }
		runControllers = func(ctx context.Context) error { return s.controllers.Run(ctx, s.api.Loopback(), s.api.Informers()) }
	} else {
		first.Name, first.Run = "peers", s.replica.Serve
		member.Run, member.StopWithin = s.replica.RunMember, replica.HandOverTimeout+10*time.Second
		keepCluster, runControllers = s.awaitSidecar, s.campaign
	}
	runMember := member.Run
	member.Run = func(ctx context.Context, ready func()) (err error) {
		if s.etcdCAs, err = s.config.Run().Read(rundir.EtcdCAs); err != nil {
			return err
		}
		return runMember(ctx, ready)
	}
	return []lifecycle.Component{
		first,
		member,
		{Name: "kube-apiserver", StopWithin: 2 * time.Second, Run: s.runAPI},
		{Name: "credentials", StopWithin: 50 * time.Millisecond, Run: readyAtOnce(s.followCredentials)},
		{Name: "sidecar", StopWithin: 200 * time.Millisecond, Run: readyAtOnce(keepCluster)},
		{Name: "controllers", StopWithin: 800 * time.Millisecond, Run: readyAtOnce(runControllers)},
		{Name: "snapshots", StopWithin: 200 * time.Millisecond, Run: readyAtOnce(s.snapshots.Run)},
		{Name: "readiness", StopWithin: s.config.ShutdownDelay + 100*time.Millisecond, Run: func(ctx context.Context, ready func()) error {
			s.started.Open()
			go memory.Pace(ctx)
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

// readyAtOnce is for components that start side by side, and report through gates.
func readyAtOnce(run func(context.Context) error) func(context.Context, func()) error {
	return func(ctx context.Context, ready func()) error {
		ready()
		return run(ctx)
	}
}

func (s *server) runLoneMember(ctx context.Context, ready func()) error {
	return s.etcd.Run(ctx, nil, func() error {
		if err := s.etcd.Bind(ctx, s.identityID, s.plan.Founding); err != nil {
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
		cluster.DatabasePath:   http.HandlerFunc(s.serveDatabase),
		cluster.ForwardPath:    s.listener,
		cluster.BinaryPath:     http.HandlerFunc(selfbinary.Serve),
		cluster.BinaryInfoPath: http.HandlerFunc(selfbinary.ServeInfo),
	}
	if s.hub != nil {
		handlers[cluster.TunnelPath] = s.hub
	}
	if s.replica != nil {
		s.addDeparture(handlers)
	}
	return s.api.Run(ctx, apiserver.Wiring{
		Listener:    s.listener,
		EtcdURL:     s.etcd.URL(),
		EtcdLog:     etcd.ClientLogger(),
		Store:       s.etcd,
		ShortenEtcd: s.etcd.Direct,
		Handlers:    handlers,
		Gates:       s.gates(),
		Egress: func(informers informers.SharedInformerFactory) (utilnet.DialFunc, error) {
			core := informers.Core().V1()
			s.nodes, s.pods, s.secrets = core.Nodes().Lister(), core.Pods().Lister(), core.Secrets().Lister()
			if s.dialsNothing {
				return dialNothing, nil
			}
			router, err := tunnel.NewRouter(s.hub, s.config.DialDirectly, informers)
			return router.Dial, err
		},
	}, ready)
}

func (s *server) gates() []*lifecycle.Gate {
	gates := []*lifecycle.Gate{s.controllers.ManagerGate, s.controllers.SchedulerGate, s.sidecarSettled, s.notDraining}
	if s.replica != nil {
		gates = append(gates, s.replica.Quorum, s.replica.MetPeers)
	}
	return gates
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
	if s.replica != nil { // the chart's notes say how to go on
		return
	}
	log.Info("To use the cluster: export KUBECONFIG=" + shell.Quote(s.config.AdminKubeconfig()) + "; " + shell.Line(os.Args[0], "kubectl", "get", "namespaces"))
	if hint := s.noNodesHint(); hint != "" {
		log.Info(hint)
	}
}

// drain gives load balancers time to see that the server is unready before it stops serving.
func (s *server) drain() {
	s.notDraining.Close(errors.New("stopping"))
	delay := s.config.ShutdownDelay
	if s.replica != nil && s.replica.Alone() { // clients have nowhere else to go
		delay = 0
	}
	logging.Log().Info("Stopping", "delay", delay)
	time.Sleep(delay)
}
