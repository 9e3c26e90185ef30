package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/informers"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/shell"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/installer"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/tunnel"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

// slowStart is how long a start may take before upstream's warnings are logged. They are hidden during a normal start.
const slowStart = 30 * time.Second

// components returns the server's components in the order in which they start. They stop in reverse order.
// For a single server, their stop timeouts add up to less than 5 s, not counting the shutdown delay.
func (s *server) components(ctx context.Context) []lifecycle.Component {
	cancelSlowStart := printHeldWarningsIfSlow(ctx)
	reloader := &credentialReloader{server: s}
	runSidecar := func(ctx context.Context) error { return s.wiring.runSidecar(ctx, s.sidecarSettled.Open) }
	runReadiness := func(ctx context.Context, ready func()) error {
		s.started.Open()
		if !s.awaitGates(ctx) {
			return nil
		}
		go memory.TuneGC(ctx)
		go s.migration.run(ctx)
		go s.followVerifySchedule(ctx)
		cancelSlowStart()
		s.logReady()
		ready()
		<-ctx.Done()
		s.drain()
		return nil
	}
	return []lifecycle.Component{
		s.wiring.beforeEtcd,
		reloader.recordEtcdCAsBefore(s.wiring.etcd),
		{Name: "revocations", StopTimeout: 50 * time.Millisecond, Run: s.revocations.Run},
		{Name: "kube-apiserver", StopTimeout: 2 * time.Second, Run: s.runAPI},
		{Name: "API call log", StopTimeout: 200 * time.Millisecond, Run: readyAtOnce(s.apiCalls.run)},
		{Name: "credentials", StopTimeout: 50 * time.Millisecond, Run: readyAtOnce(reloader.run)},
		{Name: "sidecar", StopTimeout: 200 * time.Millisecond, Run: readyAtOnce(runSidecar)},
		{Name: "controllers", StopTimeout: 800 * time.Millisecond, Run: readyAtOnce(s.wiring.runControllers)},
		{Name: "snapshots", StopTimeout: 200 * time.Millisecond, Run: readyAtOnce(s.wiring.backups.Run)},
		{Name: "readiness", StopTimeout: s.config.ShutdownDelay + 100*time.Millisecond, Run: runReadiness},
	}
}

// readyAtOnce lets the next component start without waiting for this one. Such a component reports its state through a gate.
func readyAtOnce(run func(context.Context) error) func(context.Context, func()) error {
	return func(ctx context.Context, ready func()) error {
		ready()
		return run(ctx)
	}
}

// printHeldWarningsIfSlow logs upstream's warnings unless cancel is called within slowStart.
// When ctx ends it hides them again, because stopping causes many harmless ones.
func printHeldWarningsIfSlow(ctx context.Context) (cancel func()) {
	timer := time.AfterFunc(slowStart, func() {
		logging.Log().Info("Starting takes unusually long; upstream's warnings follow")
		logging.PrintHeldAndResume()
	})
	context.AfterFunc(ctx, func() {
		timer.Stop()
		logging.Hold()
	})
	return func() { timer.Stop() }
}

func (s *server) runAPI(ctx context.Context, ready func()) error {
	connections := s.apiWiring()
	connections.Handlers = s.apiHandlers()
	connections.Filter = s.revocations.Enforce
	connections.Gates = s.gates()
	connections.Components = s.componentStatuses
	connections.OnAPICall = s.apiCalls.add
	connections.Admission = s.balancer.NewAdmission
	connections.NetworkPolicyWarning = s.networkPolicyWarning
	connections.Egress = func(factory informers.SharedInformerFactory) (utilnet.DialFunc, error) {
		newListers(factory) // registers the informers in time for the API server to start them
		router, err := tunnel.NewRouter(s.hub, s.config.DialDirectly, factory)
		return router.Dial, err
	}
	return s.api.Run(ctx, connections, ready)
}

// apiHandlers returns the paths that Nacelle adds to the Kubernetes API.
func (s *server) apiHandlers() map[string]http.Handler {
	binaries := s.config.WorkerBinaries
	binaries.Refusal = kubeflags.ServedMinor().CheckKubelet()
	handlers := map[string]http.Handler{
		cluster.StatusPath:        http.HandlerFunc(s.serveStatus),
		cluster.DatabasePath:      http.HandlerFunc(s.serveDatabase),
		cluster.ForwardPath:       s.listener,
		cluster.BinaryPath:        http.HandlerFunc(binaries.ServeBinary),
		cluster.BinaryInfoPath:    http.HandlerFunc(binaries.ServeInfo),
		cluster.InstallScriptPath: http.HandlerFunc(installer.ServeScript),
		bugreport.Path:            s.bugReporter,
		upgradecheck.Path:         http.HandlerFunc(s.serveUpgradeCheck),
	}
	if s.hub != nil {
		handlers[cluster.TunnelPath] = s.hub
	}
	maps.Copy(handlers, s.wiring.handlers)
	s.addAdminHandlers(handlers)
	return handlers
}

// gates returns the readiness checks that Nacelle adds to the API server's own.
func (s *server) gates() []*lifecycle.Gate {
	common := []*lifecycle.Gate{s.controllers.ManagerGate, s.controllers.SchedulerGate, s.sidecarSettled, s.notDraining}
	return append(common, s.wiring.gates...)
}

// awaitGates waits for each gate to open in turn. It returns false if ctx ends first.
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

// readiness returns the reason why the server is not ready, or nil.
func (s *server) readiness(ctx context.Context) error {
	// A lost quorum comes first, because it is the cause of whatever else fails.
	if err := s.wiring.checkQuorum(); err != nil {
		return err
	}
	if err := s.started.Err(); err != nil {
		return err
	}
	for _, gate := range s.gates() {
		if err := gate.Err(); err != nil {
			return fmt.Errorf("%s: %w", gate.Name(), err)
		}
	}
	return s.api.Health(ctx)
}

func (s *server) logReady() {
	logging.Resume()
	logger := logging.Log()
	logger.Info("Ready", "listen", s.listener.Addr(), "after", time.Since(s.began).Round(10*time.Millisecond))
	if !s.wiring.logsUsage {
		return
	}
	example := shell.Line(os.Args[0], "kubectl", "get", "namespaces")
	logger.Info("To use the cluster: export KUBECONFIG=" + shell.Quote(s.config.AdminKubeconfig()) + "; " + example)
	if hint := s.noNodesHint(); hint != "" {
		logger.Info(hint)
	}
}

// drain marks the server as not ready, and gives load balancers time to notice before it stops serving.
func (s *server) drain() {
	s.notDraining.Close(errors.New("stopping"))
	delay := s.mode.shutdownDelay()
	logging.Log().Info("Stopping", "delay", delay)
	time.Sleep(delay)
}
