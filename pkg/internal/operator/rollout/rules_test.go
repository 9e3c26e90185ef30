package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// planeWith returns a control plane of the former minor version, with the fields of a YAML document added.
func planeWith(t *testing.T, fields string) *api.NacelleControlPlane {
	t.Helper()
	plane := newSimulation(t, 0).addPlane(oldMinor, "", sound).NacelleControlPlane
	text, err := yaml.YAMLToJSON([]byte(fields))
	want.NoError(t, errors.Join(err, json.Unmarshal(text, plane)))
	return plane
}

func TestWhichControlPlanesAreSkipped(t *testing.T) {
	rollout := newSimulation(t, 0).addRollout(1, 1, 1)
	s := newSettings(rollout, nil, imageOf)
	for fields, reason := range map[string]string{
		"{}":                          "",
		"spec: {version: v1.37.2}":    "",
		"spec: {version: v1.37.3}":    "already v1.37.3",
		"spec: {version: v1.37.10}":   "already v1.37.10",
		"spec: {version: v1.38.0}":    "already v1.38.0",
		"spec: {version: v1.35.9}":    "more than one minor version behind; first upgrade it to 1.36",
		"spec: {hosted: {image: x}}":  "pinned by hosted.image",
		"spec: {replicas: 0}":         "stopped",
		"metadata: {namespace: else}": "no longer matches",

		"spec: {hosted: {kubernetesVersion: '1.36'}}":                      "pinned by hosted.kubernetesVersion",
		"spec: {hosted: {extraEnv: [{name: NACELLE_KUBERNETES_VERSION}]}}": "pinned by hosted.extraEnv",
		"metadata: {annotations: {cluster.x-k8s.io/paused: ''}}":           "paused",
		"status: {conditions: [{type: Paused, status: 'True'}]}":           "paused",
		"metadata: {annotations: {nacelle.io/taken-by: x}}":                "damaged",
		"metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}":            "deleted",

		`metadata: {annotations: {nacelle.io/placement: '{"move": {}}'}}`: "moving",
	} {
		plane := planeWith(t, fields)
		wantText(t, s.whyNever(plane)+whyNotNow(plane), reason)
	}
	rollout.Spec.Version, rollout.Spec.OperatorImage = "", true
	wantText(t, s.whyNever(planeWith(t, "spec: {version: v1.37.3}")), "")
	wantText(t, s.whyNever(planeWith(t, "{}")), "no image for Kubernetes v1.36.8")
}

func TestWhoOwnsTheVersion(t *testing.T) {
	managing := func(manager, field string) string {
		return fmt.Sprintf("managedFields: [{manager: %s, fieldsV1: {'f:spec': {'f:%s': {}}}}]", manager, field)
	}
	for metadata, owner := range map[string]string{
		managing("kubectl-client-side-apply", "version"): "",
		managing("kubectl", "version"):                   "",
		managing("nacelle-rollout", "version"):           "",
		managing("argocd-controller", "replicas"):        "",
		managing("argocd-controller", "version"):         "Argo CD",
		managing("kustomize-controller", "version"):      "Flux",
		managing("helm", "version"):                      "Helm",
		managing("capi-topology", "version"):             "the Cluster's topology",
		"managedFields: [{manager: helm}]":               "",
		"labels: {app.kubernetes.io/managed-by: Helm}":   "", // as `helm template | kubectl apply` leaves it
		"labels: {topology.cluster.x-k8s.io/owned: ''}":  "the Cluster's topology",
		"annotations: {meta.helm.sh/release-name: a}":    "Helm",

		"annotations: {meta.helm.sh/release-name: a}, labels: {helm.toolkit.fluxcd.io/name: a}": "Flux",
	} {
		want.Equal(t, versionOwner(planeWith(t, "metadata: {"+metadata+"}")), owner)
	}
}

func TestWhichNamespacesARolloutMayReach(t *testing.T) {
	grants := []installation.RolloutGrant{{From: "platform", To: "*"}, {From: "team", To: "team-test"}}
	for _, test := range []struct {
		from    string
		to      []string
		refused string
	}{
		{from: "any"},
		{from: "any", to: []string{"any"}},
		{from: "platform", to: []string{"*", "team"}},
		{from: "team", to: []string{"team", "team-test"}},
		{from: "team", to: []string{"team-test", "platform"}, refused: "to upgrade namespace platform"},
		{from: "team", to: []string{"*"}, refused: "to upgrade namespace *"},
		{from: "team-test", to: []string{"team"}, refused: "to upgrade namespace team"},
	} {
		rollout := &api.NacelleRollout{ObjectMeta: metav1.ObjectMeta{Namespace: test.from}, Spec: api.RolloutSpec{Namespaces: test.to}}
		want.Error(t, checkNamespaces(rollout, grants), test.refused)
	}
}

func TestMaintenanceWindows(t *testing.T) {
	night := api.MaintenanceWindow{Days: []string{"Saturday"}, Start: "22:00", End: "04:00", TimeZone: "Europe/Berlin"}
	sunday := api.MaintenanceWindow{Days: []string{"Sunday"}, Start: "00:00", End: "24:00", TimeZone: "Pacific/Auckland"}
	for _, test := range []struct {
		window      api.MaintenanceWindow
		now, closed string
	}{
		{night, "2030-01-05T20:59:59Z", "opens on Saturday, 2030-01-05 at 22:00 CET"},
		{night, "2030-01-05T21:00:00Z", ""},
		{night, "2030-01-06T02:59:59Z", ""},
		{night, "2030-01-06T03:00:00Z", "2030-01-12 at 22:00"},
		{night, "2030-01-06T22:00:00Z", "2030-01-12 at 22:00"},
		{night, "2030-03-31T01:59:00Z", ""}, // summer time begins in this night
		{night, "2030-03-31T02:00:00Z", "2030-04-06 at 22:00 CEST"},
		{sunday, "2030-01-05T11:00:00Z", ""},
		{sunday, "2030-01-06T11:00:00Z", "Sunday, 2030-01-13 at 00:00"},
		{api.MaintenanceWindow{Start: "08:09", End: "09:08"}, "2030-01-31T09:08:00Z", "2030-02-01 at 08:09 UTC"},
		{api.MaintenanceWindow{TimeZone: "Berlin"}, "2030-01-01T00:00:00Z", `timeZone: found "Berlin"`},
	} {
		now, err := time.Parse(time.RFC3339, test.now)
		want.NoError(t, err)
		want.Error(t, checkWindow(&test.window, now), test.closed)
	}
}

func TestNodesAreComparedWithTheBaseline(t *testing.T) {
	nodes := []status.Node{{Name: "a", Ready: true, Tunnel: true}, {Name: "no-agent", Ready: true}, {Name: "down"}}
	before := newBaseline(facts{report: status.Report{Nodes: nodes}}, time.Minute, time.Now())
	want.NoError(t, before.checkNodes(nodes))
	want.NoError(t, before.checkNodes([]status.Node{{Name: "joining"}}))
	want.Error(t, before.checkNodes([]status.Node{{Name: "a", Ready: true}, {Name: "no-agent"}}), "a (no tunnel), no-agent (not ready)")

	nodes = nil
	for i := range 100 {
		nodes = append(nodes, status.Node{Name: fmt.Sprint(i), Ready: true, Tunnel: true})
	}
	before = newBaseline(facts{report: status.Report{Nodes: nodes}}, time.Minute, time.Now())
	nodes[0].Ready, nodes[1].Ready = false, false
	want.NoError(t, before.checkNodes(nodes))
	nodes[2].Tunnel = false
	want.Error(t, before.checkNodes(nodes), "2 (no tunnel)")
}

func TestEarlierRestartsAreAllowedFor(t *testing.T) {
	now := time.Now()
	allowed := func(restarts int32, age time.Duration) int32 {
		return newBaseline(facts{pods: []tenant.Pod{{Restarts: restarts, Created: now.Add(-age)}}}, time.Hour, now).Restarts
	}
	want.Equal(t, allowed(3, 30*24*time.Hour), 0)
	want.Equal(t, allowed(48, 24*time.Hour), 2)
	want.Equal(t, allowed(1, time.Minute), 1)

	daily := newBaseline(facts{pods: []tenant.Pod{{Restarts: 30, Created: now.Add(-30 * 24 * time.Hour)}}}, time.Hour, now)
	want.Equal(t, daily.restartsIn(time.Hour), 0)
	want.Equal(t, daily.restartsIn(7*25*time.Hour), 7)
}

func TestRepeatedBlipsUseUpTheGracePeriod(t *testing.T) {
	unhealthyAfter := func(failEvery int) time.Duration {
		c, now := clock{}, time.Now()
		for i := range 1000 {
			c = c.after(now.Add(time.Duration(i)*tick), i%failEvery != 1)
		}
		return c.unhealthy
	}
	if often, rarely := unhealthyAfter(4), unhealthyAfter(100); often < 10*time.Minute || rarely != 0 {
		t.Errorf("a blip in every fourth look adds up to %s, and one in every hundredth to %s", often, rarely)
	}
}

// These are the turns that the simulation doesn't take.
func TestRareTurns(t *testing.T) {
	const healthy = `{conditions: [{type: Configured, status: 'True', observedGeneration: 1},
		{type: Upgrading, status: 'True', reason: Blocked, message: api/x}], message: api/x}`
	workers := func(rollout nodeupgrade.Rollout) func(*turn) {
		return func(t *turn) {
			rollout.RequestID = "owners"
			t.record.AskedWorkers, t.workers = true, nodeupgrade.Record{Request: nodeupgrade.Request{ID: "owners"}, Rollout: rollout}
		}
	}
	for name, test := range map[string]struct {
		from, to api.TenantPhase
		change   func(*turn)
		message  string
	}{
		"a crash loop": {api.TenantReplacingImage, api.TenantGoingBack, func(t *turn) {
			t.clock.watched, t.state.Problem, t.pods = 0, errors.New("pod fails"), []tenant.Pod{{Restarts: 3}}
		}, "keeps restarting: pod fails"},
		"the former pod's restarts": {api.TenantReplacingImage, api.TenantReplacingImage, func(t *turn) {
			t.clock.watched, t.state.RollingOut, t.pods = 0, true, []tenant.Pod{{Restarts: 9, Outdated: true}}
		}, "being replaced"},
		"the hosting cluster is down": {
			api.TenantSoaking, api.TenantSoaking, func(t *turn) { t.unseen = errors.New("x") }, "can't be watched",
		},
		"the API is down": {
			api.TenantSoaking, api.TenantGoingBack, func(t *turn) { t.reportErr = errors.New("x") }, "doesn't answer",
		},
		"a controller is down": {api.TenantSoaking, api.TenantGoingBack, func(t *turn) {
			t.report = status.Report{Components: []status.Component{{Name: "scheduler", Reason: "it is down"}}}
		}, "scheduler (it is down)"},
		"a finding":   {api.TenantSoaking, api.TenantSoaking, func(*turn) {}, "not ready for the second step: api/x"},
		"an eviction": {api.TenantSoaking, api.TenantReplacingImage, func(t *turn) { t.state.RollingOut = true }, ""},
		"a third of them": {
			api.TenantSoaking, api.TenantGoingBack, func(t *turn) { t.state.RollingOut, t.record.LostPods = true, 2 }, "evicted",
		},
		"a stop": {
			api.TenantSoaking, api.TenantSoaking, func(t *turn) { t.plane.Spec.Replicas = new(int32(0)) }, "stopped",
		},
		"no record": {
			api.TenantSoaking, api.TenantSkipped, func(t *turn) { t.record = record{} }, "removed or changed its annotation",
		},
		"no second step": {api.TenantRaisingVersion, api.TenantFailed, func(*turn) {}, "has not begun: api/x"},
		"no way back": {
			api.TenantGoingBack, api.TenantFailed, func(t *turn) { t.plane.Spec.Version = oldMinor }, "the image old again",
		},
		"unhealthy after going back": {api.TenantGoingBack, api.TenantFailed, func(t *turn) {
			t.plane.Spec.Version, t.attempt, t.running = oldMinor, "", tenant.Former{Version: oldMinor, Image: oldImage}
			t.report.Healthy = false
		}, "reports as unhealthy"},
		"usual restarts in a long soak": {api.TenantSoaking, api.TenantSoaking, func(t *turn) {
			t.now, t.record.Baseline.RestartsPerHour, t.pods = t.record.Since.Add(100*time.Hour), 0.05, []tenant.Pod{{Restarts: 4}}
		}, "the soak has passed"},
		"more restarts in a long soak": {api.TenantSoaking, api.TenantGoingBack, func(t *turn) {
			t.now, t.record.Baseline.RestartsPerHour, t.pods = t.record.Since.Add(100*time.Hour), 0.05, []tenant.Pod{{Restarts: 6}}
		}, "restarts: 6, and 5"},
		"another image": {api.TenantUpgradingNodes, api.TenantSkipped, func(t *turn) {
			t.rollout.Spec.SkipWorkers, t.entry.Image, t.running.Image = true, newImage, oldImage
		}, "don't have the image new"},
		"the former served version": {api.TenantUpgradingNodes, api.TenantSkipped, func(t *turn) {
			t.rollout.Spec.SkipWorkers, t.running.Served = true, 36
		}, "still serves Kubernetes 1.36"},
		"a worker fails": {
			api.TenantUpgradingNodes, api.TenantFailed,
			workers(nodeupgrade.Rollout{Phase: nodeupgrade.Halted, Problem: "a budget"}), "a budget",
		},
		"a long drain": {
			api.TenantUpgradingNodes, api.TenantUpgradingNodes, workers(nodeupgrade.Rollout{Phase: nodeupgrade.Running}), "so far",
		},
		"kubeadm's workers": {api.TenantUpgradingNodes, api.TenantUpgraded, workers(nodeupgrade.Rollout{
			Phase: nodeupgrade.Complete, Skipped: nodeupgrade.Skipped{nodeupgrade.Kubeadm: {"a"}},
		}), "a: not joined by"},
		"a silent sidecar": {api.TenantUpgradingNodes, api.TenantFailed, func(*turn) {}, "has not taken up"},
		"skipWorkers": {
			api.TenantUpgradingNodes, api.TenantUpgraded, func(t *turn) { t.rollout.Spec.SkipWorkers = true }, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			current := turn{
				rollout: newSettings(newSimulation(t, 0).addRollout(1, 1, 1), nil, imageOf), entry: api.RolloutTenant{Phase: test.from},
				record: record{ID: "id", Phase: test.from, From: oldMinor, To: newVersion, FromImage: oldImage, Generation: 1},
				clock:  clock{watched: time.Hour, healthy: time.Hour, unhealthy: time.Hour},
				facts: facts{
					plane:   planeWith(t, "{spec: {version: v1.37.3}, status: "+healthy+"}"),
					attempt: "id", report: status.Report{Healthy: true, Nodes: []status.Node{{Name: "a"}}},
				},
			}
			test.change(&current)
			current.problem = current.findProblem()
			next := current.decide(limits{})
			want.Equal(t, next.phase, test.to)
			wantText(t, next.message, test.message)
		})
	}
}
