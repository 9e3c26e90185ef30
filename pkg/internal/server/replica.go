package server

import (
	"context"
	"errors"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/election"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/replica"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

// prepareReplica needs the sidecar only once in a pod's life: its files outlast a restart of either container.
func (s *server) prepareReplica(ctx context.Context) error {
	cfg := &s.config
	if cfg.runDir == "" {
		return errors.New("--replica-host needs --run-dir, a directory that is shared with the sidecar")
	}
	state, err := cfg.Run().State()
	if err != nil {
		s.started.Close(errors.New("waiting for the sidecar; see its log"))
		logging.Log().Info("Waiting for the sidecar")
	}
	for ; err != nil; state, err = cfg.Run().State() {
		if !lifecycle.Sleep(ctx, rundir.PauseSince(s.began)) {
			return ctx.Err()
		}
	}
	s.started.Close(errors.New("waiting for the cluster's data, which is being moved here"))
	if err := s.standby.Wait(ctx); err != nil {
		return err
	}
	s.started.Close(lifecycle.ErrStarting)
	if state, err = cfg.Run().State(); err != nil {
		return err
	}
	cfg.Cluster.Endpoint = state.Endpoint
	id, err := snapshot.ReadIdentity(cfg.Run())
	if err != nil {
		return err
	}
	s.plan, err = cfg.DataDir.PlanReplica(state, cfg.ReplicaHost.Ordinal, cfg.Cluster.Network)
	if err := s.configure(ctx, id, err); err != nil {
		return err
	}
	if err := s.snapshotBeforeUpgrade(ctx, id); err != nil {
		return err
	}
	s.replica = replica.New(replica.Config{
		Host: cfg.ReplicaHost, Dir: cfg.DataDir, Run: cfg.Run(), Network: s.plan.Network,
		Member: s.etcd, Hub: s.hub, Leaderless: s.listener.DropRemoteClients,
	}, state)
	s.quorum.Store(s.replica.Quorum)
	return cfg.Run().Write(rundir.RoleFile, nil)
}

func (s *server) awaitSidecar(ctx context.Context) error {
	for began := time.Now(); lifecycle.Sleep(ctx, rundir.PauseSince(began)); {
		if _, err := s.config.Run().Read(rundir.SettledFile); err == nil {
			s.sidecarSettled.Open()
			<-ctx.Done()
		}
	}
	return nil
}

func (s *server) campaign(ctx context.Context) error {
	setRole := func(role string) {
		if err := s.config.Run().Write(rundir.RoleFile, []byte(role)); err != nil {
			logging.Log().Error(err, "Could not tell the sidecar this replica's role")
		}
	}
	return election.Candidate{
		Name:         s.config.ReplicaHost.Name(),
		Loopback:     s.api.Loopback(),
		Alone:        s.replica.Alone,
		LeadingAlone: &s.replica.LeadingAlone,
		Lead: func(ctx context.Context) error {
			setRole(rundir.Leading)
			defer setRole(rundir.Standby)
			// Among peers, the API server's caches may lag after a partition, and a new leader must see all that the last one did.
			if !s.replica.LeadingAlone.Load() {
				return s.controllers.Run(ctx, s.api.Loopback(), nil)
			}
			return s.controllers.Run(ctx, s.api.Loopback(), s.api.Informers())
		},
		StandBy: func() {
			setRole(rundir.Standby)
			s.controllers.ManagerGate.Open()
			s.controllers.SchedulerGate.Open()
		},
	}.Run(ctx)
}
