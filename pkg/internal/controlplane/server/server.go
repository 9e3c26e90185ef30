// Package server implements `nacelle server`: it runs etcd, the API server, the scheduler and the controllers in one
// process, and reports on their health.
//
// Start reading at Run. A server is either a single server (single.go) or a replica in a StatefulSet (replica.go).
// Run chooses once, and the rest of the package goes through the mode interface. `nacelle snapshot verify` uses
// Throwaway, which runs only etcd and the API server.
package server

import (
	"context"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/revocation"
)

// Run serves until ctx ends. It finds everything that can be wrong with the settings or the data directory before it
// writes anything. If it returns a *RestartError, the caller must restart the process.
//
// Upstream keeps state in global variables, so a process can call Run only once, and must exit afterwards.
func Run(ctx context.Context, cfg Config) error {
	began := time.Now()
	apiserver.SkipLookupOfNodeNames()
	lock, err := cfg.DataDir.Lock()
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := cfg.DataDir.CheckFormat(); err != nil {
		return err
	}
	monitor, err := startMonitor(cfg.MonitorListen)
	if err != nil {
		return err
	}

	prepare := prepareSingle
	if cfg.isReplica() {
		prepare = prepareReplica
	}
	core, mode, err := prepare(ctx, cfg, monitor)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the server was asked to stop
	}
	if err != nil {
		return err
	}

	s := newServer(core, mode, began)
	monitor.attach(s)
	s.logStart()
	if err := s.runComponents(ctx); err != nil {
		return err
	}
	logging.Log().Info("Stopped")
	return nil
}

// server is a complete control plane: the core, and what its mode adds to it.
type server struct {
	*core
	mode   mode
	wiring wiring
	began  time.Time

	// started opens when the API server runs. Until then, its clients and caches must not be used.
	started *lifecycle.Gate
	// sidecarSettled opens when the sidecar has reconciled the cluster's objects for the first time.
	sidecarSettled *lifecycle.Gate
	// notDraining closes when the server begins to stop.
	notDraining *lifecycle.Gate

	revocations *revocation.Store

	apiCalls  *apiCallLog
	migration *storageMigration
	// nextGateProblems returns why the next version of Kubernetes would refuse the feature gates. Upstream logs warnings
	// while it finds that out, so it is asked only once.
	nextGateProblems func() []error
}

func newServer(core *core, mode mode, began time.Time) *server {
	notDraining := lifecycle.NewGate("not-draining")
	notDraining.Open()
	return &server{
		core:           core,
		mode:           mode,
		wiring:         mode.wiring(),
		began:          began,
		started:        lifecycle.NewGate("started"),
		sidecarSettled: lifecycle.NewGate("sidecar"),
		notDraining:    notDraining,
		revocations:    revocation.NewStore(core.etcd),

		apiCalls:         newAPICallLog(core.etcd, began, core.plan.Previous),
		migration:        &storageMigration{core: core, needed: lifecycle.NewTrigger()},
		nextGateProblems: sync.OnceValue(core.config.gateProblemsAtNextVersion),
	}
}

// runComponents runs the components until ctx ends, one of them fails, or the mode asks for an immediate restart.
// In the last case it leaves them running.
func (s *server) runComponents(ctx context.Context) error {
	stopped := make(chan error, 1)
	go func() { stopped <- lifecycle.Run(ctx, s.components(ctx)...) }()
	select {
	case err := <-stopped:
		return err
	case restart := <-s.wiring.restartAtOnce:
		return restart
	}
}

func (s *server) logStart() {
	logging.Log().Info("Starting", "nacelle", version.Nacelle(), "kubernetes", version.Kubernetes, "serving", kubeflags.ServedMinor(),
		"dataDir", s.config.DataDir, "newCluster", s.plan.Bootstrapping)
	logWarnings(s.flagWarnings())
}

func logWarnings(warnings []string) {
	for _, warning := range warnings {
		logging.Log().Info("Warning: " + warning)
	}
}
