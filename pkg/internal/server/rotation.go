package server

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

var errRestartForEtcdCA = errors.New("restarting, as etcd reads its CAs only at start and `nacelle rotate etcd-ca` changed them")

// followCredentials loads each change to the sidecar's files, and tells the
// sidecar which steps of rotations the server runs with, until ctx ends.
func (s *server) followCredentials(ctx context.Context) error {
	for ctx.Err() == nil {
		// The sidecar writes one of these two after any other.
		unchanged, cancel := s.config.Run().UntilChanged(ctx, rundir.Rotations, rundir.Inventory)
		var restart bool
		_ = lifecycle.Retry(unchanged, "Loading the sidecar's files", 5*time.Second, func(ctx context.Context) (err error) {
			restart, err = s.applyCredentials(ctx)
			return err
		})
		if restart && s.awaitSafeRestart(unchanged) {
			cancel()
			return errRestartForEtcdCA
		}
		<-unchanged.Done()
		cancel()
	}
	return nil
}

// applyCredentials reports whether it is this replica's turn to restart.
func (s *server) applyCredentials(ctx context.Context) (restart bool, err error) {
	run := s.config.Run()
	// Read first, so that the files are at least as new as the steps.
	rotations, err := rundir.ReadJSON[[]status.Rotation](run, rundir.Rotations)
	if err := errors.Join(err, s.api.Reload(ctx)); err != nil {
		return false, err
	}
	applied := []string{}
	for _, r := range rotations {
		kind, phase := identity.Kind(r.Kind), identity.Phase(r.Phase)
		switch {
		case kind == identity.EtcdCA && s.etcdCAsAreStale(phase):
			restart = s.replica != nil && slices.Index(r.Replicas, s.config.ReplicaHost.Ordinal) == 0
			continue
		case kind == identity.EtcdCA && !s.awaitGates(ctx): // the next replica restarts on this word
			return false, ctx.Err()
		case phase == identity.Replicate:
			// This read is linearizable, so the member then has every earlier write.
			if err := s.etcd.Health(ctx); err != nil {
				return false, err
			}
		case kind == identity.CA && phase == identity.Drop && s.hub != nil:
			if err := s.hub.Reauthenticate(ctx, run.Path(rundir.ClusterCAs), run.Path(rundir.Serving)); err != nil {
				return false, err
			}
		}
		applied = append(applied, r.Step())
	}
	if _, err := run.Read(rundir.Applied); err != nil && len(applied) == 0 {
		return restart, nil
	}
	return restart, rundir.WriteJSON(run, rundir.Applied, applied)
}

// etcdCAsAreStale is about etcd's peers and the API server's client. Our own
// listener follows the files, so a lone server can drop a CA as it runs.
func (s *server) etcdCAsAreStale(phase identity.Phase) bool {
	now, _ := s.config.Run().Read(rundir.EtcdCAs)
	return !bytes.Equal(now, s.etcdCAs) && (s.replica != nil || phase == identity.Trust)
}

// awaitSafeRestart reports whether the others could hold the quorum before ctx ended.
func (s *server) awaitSafeRestart(ctx context.Context) bool {
	for logged := false; ; logged = true {
		err := errors.Join(s.missingMembers(s.replica.Members(ctx)), s.readiness(ctx))
		if err == nil {
			return ctx.Err() == nil
		}
		if !logged {
			logging.Log().Info("Waiting to restart for etcd's new CA", "reason", err)
		}
		if !lifecycle.Sleep(ctx, time.Second) {
			return false
		}
	}
}
