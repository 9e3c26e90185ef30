// Package server runs a whole control plane in one process.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controllers"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/replica"
	"github.com/nacelle-k8s/nacelle/pkg/internal/sidecar"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
	"github.com/nacelle-k8s/nacelle/pkg/internal/upstream"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// parts are the embedded components, configured but not started.
type parts struct {
	etcd        *etcd.Member
	api         *apiserver.Server
	controllers *controllers.Controllers
	snapshots   *snapshot.Schedule
}

type server struct {
	parts
	config   Config
	plan     datadir.Plan
	listener *tunnel.Listener
	hub      *tunnel.Hub // nil if the tunnel is off
	nodes    corelisters.NodeLister
	pods     corelisters.PodLister
	secrets  corelisters.SecretLister
	// etcdCAs is the bundle as it was before etcd read it.
	etcdCAs []byte
	// dialsNothing is set in a throwaway control plane.
	dialsNothing bool

	// A server has either its sidecar in its own process, and no peers, or is a replica.
	sidecar    *sidecar.Sidecar
	identityID string
	replica    *replica.Replica
	// quorum is the replica's gate, for the monitor, which runs before replica is set.
	quorum atomic.Pointer[lifecycle.Gate]
	// standby is a replica's part until it holds the cluster, and left is closed when it no longer does.
	standby *handover.Standby
	left    chan struct{}

	sidecarSettled, notDraining *lifecycle.Gate
	// started is closed, with what is being waited for, until the API is up and the fields above are set.
	started *lifecycle.Gate
	began   time.Time
}

func newServer(cfg Config) *server {
	s := &server{
		config: cfg, began: time.Now(), started: lifecycle.NewGate("started"), standby: cfg.newStandby(), left: make(chan struct{}),
		sidecarSettled: lifecycle.NewGate("sidecar"), notDraining: lifecycle.NewGate("not-draining"),
	}
	s.notDraining.Open()
	return s
}

// Run serves until ctx ends. Everything that can be wrong with the settings or
// the data directory is found before anything is written. Upstream keeps state
// in globals, so the process must exit when Run returns.
func Run(ctx context.Context, cfg Config) error {
	s := newServer(cfg)
	apiserver.SkipLookupOfNodeNames()
	if cfg.Cluster.Tunnel {
		s.hub = tunnel.NewHub()
	}
	lock, err := cfg.DataDir.Lock()
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := cfg.DataDir.CheckFormat(); err != nil {
		return err
	}
	if cfg.MonitorListen != "" {
		monitor, err := listen("--monitor-listen", cfg.MonitorListen)
		if err != nil {
			return err
		}
		go s.serveMonitor(monitor)
	}

	prepare := s.prepareAlone
	if !cfg.ReplicaHost.IsZero() {
		prepare = s.prepareReplica
	}
	if err := prepare(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	logging.Log().Info("Starting", "nacelle", version.Nacelle(), "kubernetes", version.Kubernetes, "dataDir", cfg.DataDir, "newCluster", s.plan.Founding)
	if err := s.runUntilLeft(ctx); err != nil {
		return err
	}
	logging.Log().Info("Stopped")
	return nil
}

// prepareAlone makes the first writes last: the identity, then the mark of a founding.
func (s *server) prepareAlone(ctx context.Context) error {
	cfg := &s.config
	id, err := cfg.DataDir.Identity().Load(ctx)
	if err != nil && !errors.Is(err, identity.ErrNotFound) {
		return err
	}
	s.plan, err = cfg.DataDir.Plan(id, cfg.Cluster.Network)
	if err := s.configure(ctx, id, err); err != nil {
		return err
	}
	s.sidecar = cfg.NewSidecar(cfg.DataDir.Identity(), s.listener.Addr().String())
	if id, err = s.sidecar.EnsureIdentity(ctx, time.Now()); err != nil {
		return fmt.Errorf("making the identity: %w", err)
	}
	s.identityID = id.ID
	if err := s.snapshotBeforeUpgrade(ctx, id); err != nil {
		return err
	}
	return s.plan.Begin(id.ID)
}

// configure checks the settings against the plan, and opens the API's port. It
// writes nothing. id is nil before the first start. planErr is reported together with whatever else is wrong.
func (s *server) configure(ctx context.Context, id *identity.Identity, planErr error) (err error) {
	if planErr != nil {
		s.config.Cluster.Network = cluster.Network{}
		return errors.Join(planErr, s.config.Check())
	}
	s.config.Cluster.Network = s.plan.Network
	if s.parts, err = s.config.newParts(s.config.Cluster, id.KeptIssuers()); err != nil {
		return err
	}
	if err := upstream.ApplyFeatureGates(); err != nil {
		return err
	}
	if err := errors.Join(s.api.Validate(ctx), s.controllers.Validate()); err != nil {
		return err
	}
	listener, err := listen("--listen", s.config.ListenAddress())
	if err == nil {
		s.listener = tunnel.NewListener(listener)
	}
	return err
}

func (c *Config) newParts(settings cluster.Settings, keptIssuers []string) (parts, error) {
	var p parts
	var errs [4]error
	run := c.Run()
	p.etcd, errs[0] = c.newMember()
	p.api, errs[1] = apiserver.New(apiserver.Config{Cluster: settings, Run: run, Args: c.APIServerArgs, KeptIssuers: keptIssuers})
	p.controllers, errs[2] = controllers.New(controllers.Config{
		Network: settings.Network, Run: run, CertLifetime: c.CertLifetime, ManagerArgs: c.ManagerArgs, SchedulerArgs: c.SchedulerArgs,
	})
	p.snapshots, errs[3] = c.newSchedule(p.etcd)
	return p, errors.Join(errs[:]...)
}

func listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("can't listen on %s: the port is in use\nStop the program that has it, or choose another with %s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("can't listen on %s: %w\nChoose an address of this machine, and a port above 1023, with %s", address, errors.Unwrap(err), flag)
	}
	return listener, nil
}
