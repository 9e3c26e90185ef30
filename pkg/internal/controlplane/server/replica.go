package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/replica"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tenantmove"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// maxSidecarSilence is how long the sidecar may go without a heartbeat before the status reports it. That leaves time
// for several heartbeats, even if each of them waits for the hosting cluster.
const maxSidecarSilence = 20 * time.Second

// replicaMode is the mode of a server in a StatefulSet's pod, even if the StatefulSet has only one.
// The sidecar runs in its own container, and supplies the identity through the run directory.
type replicaMode struct {
	*core
	replica *replica.Replica
}

// prepareReplica waits for the sidecar's files and, during a tenant move, for the data. It then checks the data
// directory and the settings before it writes anything.
func prepareReplica(ctx context.Context, cfg Config, monitor *monitor) (*core, mode, error) {
	if cfg.runDir == "" {
		return nil, nil, errors.New("--replica-host needs --run-dir, a directory that is shared with the sidecar")
	}
	if err := awaitSidecarFiles(ctx, cfg.Run(), monitor); err != nil {
		return nil, nil, err
	}
	if err := awaitVolume(ctx, cfg, monitor); err != nil {
		return nil, nil, err
	}
	if err := awaitTenantMove(ctx, cfg, monitor); err != nil {
		return nil, nil, err
	}

	state, err := cfg.Run().State()
	if err != nil {
		return nil, nil, err
	}
	cfg.Cluster.Endpoint = state.Endpoint
	id, err := backup.ReadIdentity(cfg.Run())
	if err != nil {
		return nil, nil, err
	}
	plan, err := cfg.DataDir.PlanReplica(state, cfg.ReplicaHost.Ordinal, cfg.Cluster.Network)
	if err != nil {
		return nil, nil, cfg.explainPlanError(ctx, id, err)
	}
	core, err := newCore(ctx, cfg, id, plan)
	if err != nil {
		return nil, nil, err
	}

	if err := core.prepareData(ctx, id, replicaRepairAdvice(state.Replicas)); err != nil {
		return nil, nil, err
	}
	// The role of the previous process no longer applies.
	if err := cfg.Run().Write(rundir.RoleFile, nil); err != nil {
		return nil, nil, err
	}
	self := replica.New(replica.Config{
		Host: cfg.ReplicaHost, Dir: cfg.DataDir, Run: cfg.Run(), Network: plan.Network, Version: core.plan.Version,
		Member: core.etcd, Hub: core.hub, OnNoQuorum: core.listener.DropRemoteClients,
	}, state)
	return core, &replicaMode{core: core, replica: self}, nil
}

// awaitSidecarFiles waits until the sidecar has filled the run directory. That happens only once in a pod's life,
// because the files survive a restart of either container.
func awaitSidecarFiles(ctx context.Context, run rundir.Dir, monitor *monitor) error {
	if _, err := run.State(); err == nil {
		return nil
	}
	monitor.setStartupCheck(func() error { return errors.New("waiting for the sidecar; see its log") })
	logging.Log().Info("Waiting for the sidecar")
	began := time.Now()
	for lifecycle.Sleep(ctx, rundir.PollInterval(began)) {
		if _, err := run.State(); err == nil {
			return nil
		}
	}
	return ctx.Err()
}

// awaitTenantMove returns when this server has the cluster's data, which is at once unless the tenant is moving here or
// has moved away. Until then it receives the data, or forwards clients to the tenant's new pod.
func awaitTenantMove(ctx context.Context, cfg Config, monitor *monitor) error {
	standby := &tenantmove.Standby{Side: cfg.moveSide(), Host: cfg.ReplicaHost, Listen: cfg.listenForAPI}
	monitor.setStartupCheck(func() error {
		if standby.Forwards() { // a forwarding server must be ready, or its Service would send it no clients
			return nil
		}
		return errors.New("waiting for the cluster's data, which is being moved here")
	})
	if err := standby.Wait(ctx); err != nil {
		return err
	}
	monitor.setStartupCheck(stillStarting)
	return nil
}

func (c *Config) moveSide() tenantmove.Side { return tenantmove.Side{Dir: c.DataDir, Run: c.Run()} }

// replicaRepairAdvice tells the user what to do if a replica's data is damaged.
func replicaRepairAdvice(replicas int) string {
	if replicas > 1 {
		return "If the other replicas are healthy, delete this one's volume and pod, and it copies their data. " +
			"Otherwise set restore.from and restore.force"
	}
	return "Restore a backup by setting restore.from and restore.force"
}

func (m *replicaMode) wiring() wiring {
	// Once the tenant has moved away, an orderly stop would only answer its clients with outdated data for longer.
	moved := make(chan *RestartError, 1)
	source := &tenantmove.Source{
		Side: m.config.moveSide(), Store: m.etcd, IsOnlyReplica: m.replica.IsOnlyMember,
		OnFenced: sync.OnceFunc(func() { moved <- errRestartForTenantMove }),
	}
	return wiring{
		beforeEtcd: lifecycle.Component{Name: "peers", StopTimeout: 100 * time.Millisecond, Run: m.servePeers},
		etcd: lifecycle.Component{
			Name: "etcd", StopTimeout: replica.ScaleDownTimeout + 10*time.Second, Run: m.replica.RunMember,
		},
		runSidecar:     m.awaitSidecarSettled,
		runControllers: m.runElection,
		backups:        m.newBackupSchedule(m.config.ReplicaHost.Name(), m.isLeader),
		handlers:       source.Handlers(),
		gates:          []*lifecycle.Gate{m.replica.Quorum, m.replica.PeersReached},
		checkQuorum:    m.replica.Quorum.Err,
		restartAtOnce:  moved,
		logsUsage:      false, // the chart's notes explain how to use the cluster
	}
}

func (m *replicaMode) servePeers(ctx context.Context, ready func()) error {
	err := m.replica.Serve(ctx, ready)
	if errors.Is(err, replica.ErrRecoveryStarted) {
		return errRestartForRecovery
	}
	return err
}

// awaitSidecarSettled calls settled once the sidecar's container has written the SettledFile. It returns when ctx ends.
func (m *replicaMode) awaitSidecarSettled(ctx context.Context, settled func()) error {
	began := time.Now()
	for lifecycle.Sleep(ctx, rundir.PollInterval(began)) {
		if _, err := m.config.Run().Read(rundir.SettledFile); err == nil {
			settled()
			break
		}
	}
	<-ctx.Done()
	return nil
}

func (m *replicaMode) members(ctx context.Context) ([]status.Member, error) {
	members := m.replica.Members(ctx)
	if err := m.replica.Quorum.Err(); err != nil {
		return members, err
	}
	working := 0
	for _, member := range members {
		if member.Voting && member.Reachable {
			working++
		}
	}
	state, _ := m.config.Run().State()
	wanted := max(state.Replicas, len(members))
	if working < wanted {
		return members, fmt.Errorf("only %d of %d members vote and are reachable", working, wanted)
	}
	return members, nil
}

func (m *replicaMode) checkSidecarAlive() error {
	if silence := m.config.Run().SinceHeartbeat(); silence > maxSidecarSilence {
		return fmt.Errorf("it has been silent for %s; see its log", silence.Round(time.Second))
	}
	return nil
}

// restartForEtcdCAs always needs a restart, because etcd loads the CAs for its peers only at start.
// The replicas that haven't restarted yet take turns, lowest ordinal first.
func (m *replicaMode) restartForEtcdCAs(running status.Rotation) restartNeed {
	if len(running.Replicas) > 0 && running.Replicas[0] == m.config.ReplicaHost.Ordinal {
		return restartNow
	}
	return restartLater
}

func (m *replicaMode) shutdownDelay() time.Duration {
	if m.replica.IsOnlyMember() { // clients have no other replica to switch to
		return 0
	}
	return m.config.ShutdownDelay
}
