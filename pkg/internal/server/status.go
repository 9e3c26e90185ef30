package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shell"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

const (
	healthCheckTimeout = 3 * time.Second
	// sidecarSilence is several heartbeats, even while each waits for the hosting cluster.
	sidecarSilence = 20 * time.Second
)

func (s *server) serveStatus(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s.report(r.Context())) // fails only if the client has gone
}

func (s *server) report(ctx context.Context) status.Report {
	report := status.Report{
		Healthy:           true,
		Version:           version.Nacelle(),
		KubernetesVersion: version.Kubernetes,
		Storage:           s.etcd.Storage(),
		Snapshots:         s.snapshots.Status(),
		Nodes:             s.nodeStatuses(),
		Rotations:         s.rotations(),
		Warnings:          s.warnings(),
	}
	if endpoint := s.endpoint(); !endpoint.IsZero() {
		report.Endpoint = endpoint.URL()
	}
	probe := func(check func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, healthCheckTimeout)
		defer cancel()
		return check(ctx)
	}
	add := func(name string, problems ...error) {
		component := status.Component{Name: name, Healthy: true}
		if err := errors.Join(problems...); err != nil {
			component.Healthy, component.Reason, report.Healthy = false, strings.ReplaceAll(err.Error(), "\n", "; "), false
		}
		report.Components = append(report.Components, component)
	}
	var credentialsErr error
	report.Credentials, credentialsErr = s.credentials()
	if s.replica == nil {
		add("etcd", probe(s.etcd.Health))
	} else {
		report.Members = s.replica.Members(ctx)
		add("etcd", cmp.Or(s.replica.Quorum.Err(), s.missingMembers(report.Members), probe(s.etcd.Health)))
	}
	add("apiserver", s.notDraining.Err(), probe(s.api.Health))
	add(s.controllers.ManagerGate.Name(), s.controllers.ManagerGate.Err())
	add(s.controllers.SchedulerGate.Name(), s.controllers.SchedulerGate.Err())
	add(s.sidecarSettled.Name(), s.sidecarSettled.Err(), s.sidecarProblem(), credentialsErr)
	return report
}

// endpoint comes from the sidecar, which may have learnt it from a Service.
func (s *server) endpoint() cluster.Endpoint {
	state, _ := s.config.Run().State()
	return state.Endpoint
}

func (s *server) missingMembers(members []status.Member) error {
	working := 0
	for _, member := range members {
		if member.Voting && member.Reachable {
			working++
		}
	}
	state, _ := s.config.Run().State()
	if wanted := max(state.Replicas, len(members)); working < wanted {
		return fmt.Errorf("only %d of %d members vote and are reachable", working, wanted)
	}
	return nil
}

func (s *server) sidecarProblem() error {
	if silence := s.config.Run().SinceHeartbeat(); s.replica != nil && silence > sidecarSilence {
		return fmt.Errorf("it has been silent for %s; see its log", silence.Round(time.Second))
	}
	if problem, _ := s.config.Run().Read(rundir.SidecarProblem); len(problem) > 0 {
		return errors.New(string(problem))
	}
	return nil
}

func (s *server) listNodes() []*corev1.Node {
	nodes, _ := s.nodes.List(labels.Everything()) // a cache can't fail
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

func (s *server) nodeStatuses() []status.Node {
	statuses := []status.Node{}
	for _, node := range s.listNodes() {
		entry := status.Node{
			Name:           node.Name,
			Ready:          cluster.ReadyCondition(node).Status == corev1.ConditionTrue,
			KubeletVersion: node.Status.NodeInfo.KubeletVersion,
		}
		if s.hub != nil {
			entry.AgentVersion, entry.Tunnel = s.hub.AgentVersion(node.Name)
		}
		statuses = append(statuses, entry)
	}
	return statuses
}

func (s *server) warnings() []string {
	warnings := append([]string{}, s.storageWarnings()...)
	warnings = append(warnings, s.credentialWarnings()...)
	warnings = append(warnings, s.snapshotWarnings()...)
	if hint := s.noNodesHint(); hint != "" {
		warnings = append(warnings, hint)
	}
	var agentless []string
	for _, node := range s.listNodes() {
		if _, joinedByUs := node.Labels[cluster.JoinedLabel]; !joinedByUs && s.config.Cluster.AgentImage == "" {
			agentless = append(agentless, node.Name)
		}
	}
	if len(agentless) > 0 {
		warnings = append(warnings, s.config.Cluster.NoAgentImageWarning()+" Affected: "+strings.Join(agentless[:min(len(agentless), 10)], ", "))
	}
	return warnings
}

func (s *server) noNodesHint() string {
	create := []string{os.Args[0], "token", "create"}
	if dir := s.config.DataDir; dir != datadir.Default() && string(dir) != os.Getenv(config.Variable("data-dir")) {
		create = append(create, "--data-dir", string(s.config.DataDir))
	}
	switch {
	case len(s.listNodes()) > 0:
		return ""
	case s.endpoint().IsZero():
		return "There are no nodes, so pods stay Pending. To add one, start the server with --endpoint HOST, then run: " + shell.Line(create...)
	default:
		return "There are no nodes, so pods stay Pending. For the line that joins one, run: " + shell.Line(create...)
	}
}
