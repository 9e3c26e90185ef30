//go:build lab

package chart

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const fleetMonitoring = "monitoring: {serviceMonitor: true, alertRules: true, dashboard: true, labels: {release: prometheus}}"

func renderOperator(t *testing.T, values string) manifest {
	t.Helper()
	cmd := exec.Command(rig.RepoPath(t, ".tools/bin/helm"), "template", "operator", rig.RepoPath(t, chartDir+"-operator"),
		"--namespace=nacelle-system", "--values=-")
	cmd.Stdin = strings.NewReader(values)
	text, err := toolcache.Output(cmd)
	must(t, err)
	return parseManifest(t, text)
}

func TestFleetMonitoringScrapesTheOperator(t *testing.T) {
	objects := renderOperator(t, fleetMonitoring)
	monitor := decode[serviceMonitor](t, objects, "ServiceMonitor/nacelle-operator")
	service := decode[corev1.Service](t, objects, "Service/nacelle-operator-metrics")
	pod := decode[appsv1.Deployment](t, objects, "Deployment/nacelle-operator").Spec.Template
	endpoint := monitor.Spec.Endpoints[0]
	want.Equal(t, labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(service.Labels)), true)
	want.Equal(t, labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)), true)
	want.Equal(t, endpoint.Port, service.Spec.Ports[0].Name)
	want.Equal(t, service.Spec.Ports[0].TargetPort.StrVal, pod.Spec.Containers[0].Ports[0].Name)
	want.Equal(t, endpoint.HonorLabels, true)
	want.Equal(t, monitor.Metadata.Labels["release"], "prometheus")
	want.Equal(t, decode[prometheusRule](t, objects, "PrometheusRule/nacelle-operator").Metadata.Labels["release"], "prometheus")
	for _, query := range queriesOf(t, objects, "nacelle-operator") {
		if strings.Count(query, `{job="`+endpoint.Relabelings[0].Replacement+`"`) != strings.Count(query, "{") {
			t.Errorf("this reads another job: %s", query)
		}
	}

	// `helm upgrade --reuse-values` from an earlier release leaves these values out.
	without := renderOperator(t, "monitoring: null")
	want.Equal(t, len(without), len(objects)-3)
	want.Equal(t, decode[appsv1.Deployment](t, without, "Deployment/nacelle-operator").Spec.Template, pod)
}

func TestFleetAlertsFireOnlyWhenTheyShould(t *testing.T) {
	dir := t.TempDir()
	rules := decode[struct{ Spec json.RawMessage }](t, renderOperator(t, fleetMonitoring), "PrometheusRule/nacelle-operator").Spec
	must(t, os.WriteFile(filepath.Join(dir, "rules.json"), rules, 0o600))
	must(t, os.CopyFS(dir, os.DirFS(rig.RepoPath(t, "test/e2e/chart/testdata")))) // promtool looks for the rules beside the cases
	for _, args := range []string{"check rules --lint-fatal rules.json", "test rules alerts-fleet.yaml alerts-fleet-week.yaml"} {
		cmd := exec.Command("promtool", strings.Fields(args)...)
		cmd.Dir = dir
		_, err := toolcache.Output(cmd)
		must(t, err)
	}
}

// fleetObjects are paused, so the operator leaves them the status that the test gives them.
const fleetObjects = `
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: NacelleControlPlane
metadata: {name: acme, annotations: {cluster.x-k8s.io/paused: ""}}
spec: {type: Hosted, version: v1.30.0}
status:
  version: v1.30.0
  image: example.test/nacelle:1
  conditions:
    - {type: Healthy, status: "False", reason: Unhealthy, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
    - {type: Upgrading, status: "True", reason: Soaking, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  server:
    version: v1
    nodes: {total: 2, ready: 1, versions: [{version: v1.30.0, nodes: 2}]}
    database: {usedBytes: 1, limitBytes: 2}
    volume: {usedBytes: 1, limitBytes: 4}
    memory: {usedBytes: 1, limitBytes: 8}
    backups: {intervalSeconds: 60, lastTaken: "2026-01-01T00:00:00Z", verifyIntervalSeconds: 120, lastVerified: "2026-01-02T00:00:00Z",
      verificationOverdue: true}
    nextExpiry: {credential: serving, time: "2036-01-01T00:00:00Z"}
    warnings: [one]
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha1
kind: NacelleRollout
metadata: {name: spring}
spec: {selector: {matchLabels: {wave: one}}, operatorImage: true, paused: true}
status:
  phase: Halted
  observedGeneration: 1
  tenants: [{namespace: default, name: acme, phase: WentBack}]
`

// TestFleetQueriesHaveResults has a real Prometheus scrape a real operator, both on loopback.
func TestFleetQueriesHaveResults(t *testing.T) {
	t.Parallel()
	server := localserver.Start(t)
	server.Kubectl(t, "create", "--filename", rig.RepoPath(t, chartDir+"-operator/templates/crds")).OK(t)
	server.Kubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all").OK(t)
	file := server.WriteFile(t, "objects.yaml", fleetObjects)
	server.Kubectl(t, "apply", "--server-side", "--filename", file).OK(t)
	server.Kubectl(t, "apply", "--server-side", "--subresource=status", "--filename", file).OK(t)

	start := func(program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env, cmd.Stderr = []string{}, t.Output()
		must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	}
	operator, prometheus := fmt.Sprint("127.0.0.1:", localserver.HoldPort(t)), fmt.Sprint("127.0.0.1:", localserver.HoldPort(t))
	start(product.Operator(t), "--kubeconfig="+server.Kubeconfig(), "--metrics-listen="+operator)
	config := server.WriteFile(t, "prometheus.yaml", fmt.Sprintf(`scrape_configs: [{job_name: nacelle-operator, scrape_interval: 1s,
  honor_labels: true, static_configs: [{targets: ["%s"], labels: {namespace: nacelle-system}}]}]`, operator))
	start("prometheus", "--config.file="+config, "--storage.tsdb.path="+server.Path("prometheus"), "--web.listen-address="+prometheus,
		"--log.level=warn")
	await := func(expr string) {
		t.Helper()
		localserver.Eventually(t, "a result for "+expr, func() error {
			result, err := toolcache.Output(exec.Command("promtool", "query", "instant", "http://"+prometheus, expr))
			if err != nil {
				return err
			}
			return rig.Contains(result, "=>")
		})
	}

	await(`nacelle_control_plane_backup_verified_timestamp_seconds{namespace="default",name="acme"}
		- nacelle_control_plane_backup_taken_timestamp_seconds == 86400`)
	await(`nacelle_control_plane_backup_verify_interval_seconds == 120`)
	await(`nacelle_control_plane_backup_verification_overdue == 1`)
	await(`nacelle_rollout_control_planes{name="spring",phase="WentBack"} == 1`)
	objects := renderOperator(t, fleetMonitoring)
	names := map[string]bool{}
	queries := strings.Join(queriesOf(t, objects, "nacelle-operator"), " ")
	for _, match := range regexp.MustCompile(`(\w+)\{`).FindAllStringSubmatch(queries, -1) {
		names[match[1]] = true
	}
	for name := range names {
		await(name)
	}
	for _, panel := range dashboardOf(t, objects, "nacelle-operator").Panels {
		await(strings.ReplaceAll(panel.Targets[0].Expr, "$namespace", "default"))
	}
}
