package operator

import (
	"strings"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// The CRD's validation refuses these specs, so no operator runs in this test.
func testRolloutValidation(_ *world, v *planes.View) {
	const valid = "selector: {}, version: v1.37.0"
	for spec, refusal := range map[string]string{
		"version: v1.37.0":                   "spec.selector: Required",
		"selector: {}":                       "either version or operatorImage",
		"selector: {}, operatorImage: false": "either version or operatorImage",
		"selector: {}, version: '1.37'":      "spec.version",
		valid + ", operatorImage: true":      "either version or operatorImage",
		valid + ", namespaces: ['team-*']":   "spec.namespaces[0]",
		valid + ", canaries: -1":             "spec.canaries",
		valid + ", maxConcurrent: 0":         "spec.maxConcurrent",
		valid + ", maxPerNode: 51":           "spec.maxPerNode",
		valid + ", soak: soon":               "spec.soak",
		valid + ", readyTimeout: 0s":         "must be more than 0",

		valid + ", maintenanceWindow: {start: '2:00', end: '04:00'}":               "maintenanceWindow.start",
		valid + ", maintenanceWindow: {start: '02:00', end: '02:00'}":              "start and end must differ",
		valid + ", maintenanceWindow: {start: '02:00', end: '04:00', days: [Sat]}": `Unsupported value: "Sat"`,
	} {
		want.Error(v.T, v.TryApply(planes.RolloutManifest("bad", spec)), refusal)
	}
	for _, change := range [][3]string{
		{valid, "selector: {}, version: v1.37.1", "version can't be changed"},
		{valid, "selector: {}, operatorImage: true", "version can't be changed"},
		{valid, "selector: {matchLabels: {a: b}}, version: v1.37.0", "selector can't be changed"},
		{valid, valid + ", namespaces: ['*']", "namespaces can't be changed"},
		{valid, valid + ", dryRun: true", "can't become a dry run"},
		{valid + ", dryRun: true", valid + ", paused: true, soak: 1d, maxConcurrent: 9", ""},
	} {
		v.SetRollout("changed", "%s", change[0])
		want.Error(v.T, v.TryApply(planes.RolloutManifest("changed", change[1])), change[2])
		v.Remove("changed", &api.NacelleRollout{})
	}

	v.SetRollout("defaults", valid)
	var stored api.NacelleRollout
	v.Found("defaults", &stored)
	want.Equal(v.T, stored.Spec, api.RolloutSpec{
		Version: "v1.37.0", Canaries: new(int32(1)), MaxConcurrent: 3, MaxPerNode: 1,
		Soak: "10m", GracePeriod: "2m", ReadyTimeout: "5m",
	})
}

// The cluster has no nodes, so no control plane in this test is healthy enough to be rehearsed.
func testRolloutRefusals(w *world, v *planes.View) {
	t := v.T
	const label = "rollout-refusals"
	team := namespace(t, w.management, v.Namespace+"-team")
	start := func(args ...string) *process { return w.startOperator(t, append(args, "--watch-filter="+label)...) }
	set := func(in *planes.View, manifest string) {
		in.Must("%s", strings.Replace(manifest, "metadata: {", "metadata: {labels: {cluster.x-k8s.io/watch-filter: "+label+"}, ", 1))
	}
	hosted := "type: Hosted, version: " + w.version
	for name, spec := range map[string]string{
		"current": hosted, "pinned": hosted + ", hosted: {image: example.test/own}", "stopped": hosted + ", replicas: 0",
		"external": "type: External, external: {kubeconfigSecret: {name: a}}",
	} {
		set(v, planes.Manifest(name, spec))
	}
	set(team, planes.Manifest("theirs", hosted))
	first := start()
	before := team.Holds("theirs", api.Configured)
	v.Holds("current", api.Configured)

	const all = "selector: {}, operatorImage: true, gracePeriod: 1s"
	for name, test := range map[string][3]string{
		"other":   {all + ", namespaces: [" + team.Namespace + "]", api.ReasonNotAllowed, "allowRollout"},
		"every":   {all + ", namespaces: ['*']", api.ReasonNotAllowed, "to upgrade namespace *"},
		"unknown": {"selector: {}, version: v1.99.0", api.ReasonUnknownVersion, "tenantImages"},
		"typo":    {"selector: {matchLabels: {a: b}}, operatorImage: true", "NoneSelected", "matches no Hosted control plane"},
		"invalid": {"selector: {matchExpressions: [{key: a, operator: Is}]}, operatorImage: true", api.ReasonInvalidSpec, `"Is"`},
		"zone":    {all + ", maintenanceWindow: {start: '01:00', end: '02:00', timeZone: Berlin}", api.ReasonInvalidSpec, "Europe/Berlin"},
	} {
		set(v, planes.RolloutManifest(name, test[0]))
		want.Equal(t, len(v.ExpectRollout(name, test[1], test[2]).Status.Tenants), 0)
	}

	t.Log("By default a rollout sees the Hosted control planes of its own namespace.")
	set(v, planes.RolloutManifest("own", all+", paused: true"))
	v.ExpectRollout("own", "Paused", "1 skipped, 2 pending")
	set(v, planes.RolloutManifest("own", all))
	w.management.Kubectl(t, "--namespace", v.Namespace, "wait", "--for=condition=Done", "--timeout=3m", "nacellerollout/own").OK(t)
	done := v.ExpectRollout("own", "Done", "3 skipped")
	reasons := map[string]string{}
	for _, entry := range done.Status.Tenants {
		reasons[entry.Name] = entry.Message
	}
	want.Equal(t, reasons, map[string]string{
		"current": "it already has the operator's image and templates",
		"pinned":  "it is pinned by hosted.image",
		"stopped": "it is stopped, with replicas set to 0",
	})
	first.stop(t)

	t.Log("With the installer's permission it reaches another namespace, and leaves an unhealthy control plane there alone.")
	start("--allow-rollout="+v.Namespace+"="+team.Namespace, "--image=example.test/nacelle:2")
	entry := v.ExpectRollout("other", "Done", "1 skipped").Status.Tenants[0]
	want.Equal(t, entry.Namespace+"/"+entry.Name, team.Namespace+"/theirs")
	want.Equal(t, strings.HasPrefix(entry.Message, "it was not ready for an upgrade: pod ncp-theirs-0 can't be scheduled"), true)
	want.Equal(t, team.Holds("theirs", api.Configured).Generation, before.Generation)
	want.Equal(t, imageOf(statefulSet(team, "theirs")), "example.test/nacelle:1")
	v.ExpectRollout("every", api.ReasonNotAllowed, "to upgrade namespace *")
	want.Equal(t, v.ExpectRollout("own", "Done", "3 skipped").ResourceVersion, done.ResourceVersion)
}
