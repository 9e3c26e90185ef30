// Package server runs a whole control plane in one process.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controllers"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/sidecar"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
	"github.com/nacelle-k8s/nacelle/pkg/internal/upstream"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// parts are the embedded components, configured but not started.
type parts struct {
	etcd        *etcd.Member
	api         *apiserver.Server
	controllers *controllers.Controllers
}

type server struct {
	parts
	config     Config
	plan       datadir.Plan
	identityID string
	listener   *tunnel.Listener
	hub        *tunnel.Hub // nil if the tunnel is off
	sidecar    *sidecar.Sidecar
	nodes      corelisters.NodeLister

	sidecarSettled, notDraining *lifecycle.Gate
	began                       time.Time
}

// Run serves until ctx ends. Everything that can be wrong with the settings or
// the data directory is found before anything is written. Upstream keeps state
// in globals, so the process must exit when Run returns.
func Run(ctx context.Context, cfg Config) error {
	s := &server{config: cfg, began: time.Now()}
	logging.Hold()
	lock, err := cfg.DataDir.Lock()
	if err != nil {
		return err
	}
	defer lock.Release()
	if err := s.check(ctx); err != nil {
		return err
	}
	listener, err := listen(cfg.listenAddress())
	if err != nil {
		return err
	}
	if err := s.prepare(ctx, listener); err != nil {
		return err
	}

	logging.Log().Info("Starting", "nacelle", version.Nacelle(), "kubernetes", version.Kubernetes, "dataDir", cfg.DataDir, "newCluster", s.plan.Founding)
	if err := lifecycle.Run(ctx, s.components(ctx)...); err != nil {
		return err
	}
	logging.Log().Info("Stopped")
	return nil
}

// check reads the data directory and the settings, and changes nothing.
func (s *server) check(ctx context.Context) (err error) {
	id, err := s.config.DataDir.Identity().Load(ctx)
	if errors.Is(err, identity.ErrNotFound) {
		err = nil
	}
	// A newer directory explains an unreadable identity best, so its format is looked at first.
	if formatErr := s.config.DataDir.CheckFormat(); formatErr != nil {
		return formatErr
	} else if err != nil {
		return err
	}
	if s.plan, err = s.config.DataDir.Plan(id, s.config.Cluster.Network); err != nil {
		s.config.Cluster.Network = cluster.Network{}
		return errors.Join(err, s.config.Check())
	}
	s.config.Cluster.Network = s.plan.Network
	if s.parts, err = s.config.newParts(s.config.Cluster); err != nil {
		return err
	}
	if err := upstream.ApplyFeatureGates(); err != nil {
		return err
	}
	return errors.Join(s.api.Validate(ctx), s.controllers.Validate())
}

func (c *Config) newParts(settings cluster.Settings) (parts, error) {
	var p parts
	var errs [3]error
	run := c.DataDir.Run()
	p.etcd, errs[0] = etcd.New(etcd.Config{Dir: c.DataDir.Etcd(), Run: run, QuotaBytes: c.StorageQuota, Args: c.EtcdArgs})
	p.api, errs[1] = apiserver.New(apiserver.Config{Cluster: settings, Run: run, Args: c.APIServerArgs})
	p.controllers, errs[2] = controllers.New(controllers.Config{
		Network: settings.Network, Run: run, CertLifetime: c.CertLifetime, ManagerArgs: c.ManagerArgs, SchedulerArgs: c.SchedulerArgs,
	})
	return p, errors.Join(errs[:]...)
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("can't listen on %s: the port is in use\nStop the program that has it, or choose another with --listen", address)
	case err != nil:
		return nil, fmt.Errorf("can't listen on %s: %w\nChoose an address of this machine, and a port above 1023, with --listen", address, errors.Unwrap(err))
	}
	return listener, nil
}

// prepare makes the first writes: the identity, then the mark of a founding.
func (s *server) prepare(ctx context.Context, listener net.Listener) error {
	cfg := &s.config
	id, err := sidecar.EnsureIdentity(ctx, cfg.DataDir.Identity(), time.Now())
	if err != nil {
		return fmt.Errorf("making the identity: %w", err)
	}
	s.identityID = id.ID
	if err := s.plan.Begin(id.ID); err != nil {
		return err
	}

	local := netip.MustParseAddrPort(listener.Addr().String())
	if local.Addr().IsUnspecified() {
		local = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), local.Port())
	}
	cfg.Cluster = cfg.Cluster.WithAPINames(append(cfg.SANs, local.Addr().String())...)
	s.sidecar = &sidecar.Sidecar{
		Store:           cfg.DataDir.Identity(),
		Run:             cfg.DataDir.Run(),
		Cluster:         cfg.Cluster,
		LocalServer:     "https://" + local.String(),
		AdminKubeconfig: cfg.DataDir.AdminKubeconfig(),
		CertLifetime:    cfg.CertLifetime,
	}
	s.listener = tunnel.NewListener(listener)
	if cfg.Cluster.Tunnel {
		s.hub = tunnel.NewHub()
	}
	s.sidecarSettled, s.notDraining = lifecycle.NewGate("sidecar"), lifecycle.NewGate("not-draining")
	s.notDraining.Open()
	return nil
}
