package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/memory"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/kubeflags"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bootstraptoken"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// healthCheckTimeout limits each request that the server makes to build its status.
const healthCheckTimeout = 3 * time.Second

func (s *server) serveStatus(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.report(r.Context())) // fails only if the client has disconnected
}

// report builds the status that `nacelle status` shows.
func (s *server) report(ctx context.Context) status.Report {
	credentials, credentialsErr := s.credentials()
	report := status.Report{
		Healthy:           true,
		Version:           version.Nacelle(),
		KubernetesVersion: version.Kubernetes,
		ServedVersion:     kubeflags.ServedMinor(),
		Storage:           s.etcd.Storage(),
		Memory:            status.Memory{UsedBytes: memory.LiveHeap(), LimitBytes: memory.LowThreshold()},
		Backups:           s.wiring.backups.Status(),
		Nodes:             s.nodeStatuses(),
		Credentials:       credentials,
		Rotations:         s.rotations(),
		Warnings:          s.warnings(),
	}
	report.Backups.Verification = s.verification()
	report.Warnings = append(report.Warnings, s.verificationWarnings(report.Backups.Verification)...)
	if endpoint := s.endpoint(); !endpoint.IsZero() {
		report.Endpoint = endpoint.URL()
	}
	if s.config.isReplica() {
		report.Replica = s.config.ReplicaHost.Name()
	}
	addComponent := func(name string, problems ...error) {
		component := status.NewComponent(name, errors.Join(problems...))
		report.Components = append(report.Components, component)
		report.Healthy = report.Healthy && component.Healthy
	}

	members, etcdErr := s.mode.members(ctx)
	if etcdErr == nil {
		etcdErr = checkWithTimeout(ctx, s.etcd.Health)
	}
	report.Members = members
	addComponent("etcd", etcdErr)
	addComponent("apiserver", s.notDraining.Err(), checkWithTimeout(ctx, s.api.Health))
	problems := s.controllerProblems(ctx)
	addComponent(s.controllers.ManagerGate.Name(), s.controllers.ManagerGate.Err(), joinProblems(problems.Manager))
	addComponent(s.controllers.SchedulerGate.Name(), s.controllers.SchedulerGate.Err(), joinProblems(problems.Scheduler))
	addComponent(s.sidecarSettled.Name(), s.sidecarSettled.Err(), s.sidecarProblem(), credentialsErr)
	if err := checkWithTimeout(ctx, s.checkJoining); err != nil {
		addComponent(bootstraptoken.JoiningComponent, err)
	}
	addComponent("caches", s.checkCaches(problems))
	health := s.checkAddons(ctx)
	balancer, balancerWarnings := s.checkBalancer(ctx)
	report.Addons = s.addonStatuses(append(health, balancer))
	report.Warnings = append(report.Warnings, balancerWarnings...)
	addonWarnings, addonsErr := addonProblems(health)
	addComponent("add-ons", addonsErr)
	report.Warnings = append(report.Warnings, slices.Concat(problems.Warnings, addonWarnings, s.nodeUpgradeWarnings(ctx))...)
	return report
}

func checkWithTimeout(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, healthCheckTimeout)
	defer cancel()
	return check(ctx)
}

// joinProblems turns a list of problems into one error, or into nil if the list is empty.
func joinProblems(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

// endpoint returns the cluster's endpoint as the sidecar knows it, which may have read it from the tenant's Service.
func (s *server) endpoint() cluster.Endpoint {
	state, _ := s.config.Run().State()
	return state.Endpoint
}

// sidecarProblem returns an error if the sidecar has stopped or one of its tasks is failing.
func (s *server) sidecarProblem() error {
	if err := s.mode.checkSidecarAlive(); err != nil {
		return err
	}
	if problem, _ := s.config.Run().Read(rundir.SidecarProblem); len(problem) > 0 {
		return errors.New(string(problem))
	}
	return nil
}

// checkJoining returns an error if a worker with a valid token couldn't join. It checks only if the cluster has an
// endpoint for workers, and only once the sidecar has published cluster-info.
func (s *server) checkJoining(ctx context.Context) error {
	if s.endpoint().IsZero() || s.sidecarSettled.Err() != nil {
		return nil //nolint:nilerr // the status already reports an unsettled sidecar
	}
	return s.api.CheckJoining(ctx)
}

// warnings returns the warnings that need no request. The result is never nil, so that its JSON is a list.
func (s *server) warnings() []string {
	return append([]string{}, slices.Concat(
		s.storageWarnings(),
		s.volumeWarnings(),
		s.credentialWarnings(),
		s.revocations.Warnings(),
		s.config.restoredFlagWarnings(),
		s.backupWarnings(),
		s.flagWarnings(),
		s.nodeWarnings(),
		s.migration.warnings(),
	)...)
}
