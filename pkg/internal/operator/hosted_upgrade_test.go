package operator

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestWhichSpecsUpgrade(t *testing.T) {
	old := tenant.Former{Version: "v1.36.8", Image: "old"}
	step1, step2 := tenant.Upgrade{Served: 36, From: old}, tenant.Upgrade{Served: 37}
	onNew, raised := tenant.Former{Version: "v1.37.3", Served: 36}, tenant.Former{Version: "v1.37.3", Served: 37}
	before := upgradeFacts{running: old, reported: 36, hasData: true}
	soaking := upgradeFacts{running: onNew, applied: step1, remembered: 36, reported: 36, hasData: true}
	raising := upgradeFacts{running: raised, applied: step2, remembered: 36, reported: 36, hasData: true}
	after := upgradeFacts{running: raised, applied: step2, remembered: 37, reported: 37, hasData: true}
	own := tenant.Former{Version: "v1.36.8", Image: "old", OwnImage: true}
	ownStep1 := tenant.Upgrade{Served: 36, From: own}
	ownSoaking := upgradeFacts{running: tenant.Former{Version: "v1.37.3", Image: "new"}, applied: ownStep1, reported: 36, hasData: true}
	halfBack := upgradeFacts{running: tenant.Former{Version: "v1.36.8", Image: "new"}, applied: ownStep1, reported: 36, hasData: true}
	restoring := func(facts upgradeFacts) upgradeFacts {
		facts.startsRestore = true
		return facts
	}
	for name, test := range map[string]struct {
		facts           upgradeFacts
		version, chosen string
		image           string
		wanted          tenant.Upgrade
		problem         string
	}{
		"no change":                    {facts: before, version: "v1.36.8"},
		"a patch":                      {facts: before, version: "v1.36.9"},
		"the next minor":               {facts: before, version: "v1.37.3", wanted: step1},
		"the user chooses":             {facts: before, version: "v1.37.3", chosen: "1.36"},
		"no data yet":                  {facts: upgradeFacts{running: old}, version: "v1.37.3"},
		"the status is lost":           {facts: upgradeFacts{running: old, hasData: true}, version: "v1.37.3", wanted: step1},
		"a restore with it":            {facts: restoring(before), version: "v1.37.3"},
		"the soak goes on":             {facts: soaking, version: "v1.37.3", wanted: step1},
		"a restore in the soak":        {facts: restoring(soaking), version: "v1.37.3", wanted: step1},
		"back from the soak":           {facts: soaking, version: "v1.36.8"},
		"further from the soak":        {facts: soaking, version: "v1.38.0", problem: "has not finished"},
		"too far back":                 {facts: soaking, version: "v1.35.0", problem: "1.35 can't follow 1.36"},
		"back once a pod may rise":     {facts: raising, version: "v1.36.8", problem: "the way back is a restore"},
		"held once a pod may rise":     {facts: raising, version: "v1.37.3", chosen: "1.36", problem: "the way back is a restore"},
		"further while pods rise":      {facts: raising, version: "v1.38.0", problem: "has not finished"},
		"the end changes nothing":      {facts: after, version: "v1.37.3", wanted: step2},
		"the remembered version rises": {facts: after, version: "v1.38.0", wanted: tenant.Upgrade{Served: 37, From: raised}},
		"back by a restore":            {facts: restoring(after), version: "v1.36.8"},
		"back with its own image":      {facts: ownSoaking, version: "v1.36.8", image: "old"},
		"back, but not the image":      {facts: ownSoaking, version: "v1.36.8", image: "new", wanted: ownStep1},
		"the image stays new":          {facts: halfBack, version: "v1.36.8", image: "new", wanted: ownStep1},
		"the image follows back":       {facts: halfBack, version: "v1.36.8", image: "old"},
		"back to a third image":        {facts: halfBack, version: "v1.36.9", image: "third", wanted: tenant.Upgrade{Served: 36}},
		"forward again":                {facts: halfBack, version: "v1.37.3", image: "new", wanted: ownStep1},
		"a pause":                      {facts: soaking, version: "v1.37.3", chosen: "1.36", wanted: step1},
		"back from a pause":            {facts: soaking, version: "v1.36.8", chosen: "1.36"},
		"further from a pause":         {facts: soaking, version: "v1.38.0", chosen: "1.36"},
		"the user raises it":           {facts: soaking, version: "v1.37.3", chosen: "1.37"},
		"held behind its image": {
			facts:   upgradeFacts{running: tenant.Former{Version: "v1.37.3"}, remembered: 36, reported: 36, hasData: true},
			version: "v1.37.3",
		},
		"held, and a new image": {facts: upgradeFacts{running: old, remembered: 35, reported: 35, hasData: true}, version: "v1.37.3"},
		"the StatefulSet is deleted in the soak": {
			facts:   upgradeFacts{remembered: 36, reported: 36, hasData: true, wasUpgrading: true},
			version: "v1.37.3", wanted: tenant.Upgrade{Served: 36},
		},
		"held, and no StatefulSet": {facts: upgradeFacts{remembered: 36, reported: 36, hasData: true}, version: "v1.37.3"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := api.ControlPlaneSpec{Version: test.version}
			spec.Hosted.KubernetesVersion, spec.Hosted.Image = test.chosen, test.image
			planned, err := planUpgrade(spec, test.facts)
			want.Error(t, err, test.problem)
			if err == nil {
				want.Equal(t, planned, test.wanted)
			}
		})
	}

	spec := api.ControlPlaneSpec{Version: "v1.37.3"}
	spec.Hosted.ExtraEnv = []corev1.EnvVar{{Name: "NACELLE_KUBERNETES_VERSION", Value: "1.36"}}
	planned, err := planUpgrade(spec, before)
	want.NoError(t, err)
	want.Equal(t, planned, tenant.Upgrade{})
}

func TestTheSecondStepWaitsForTheSoakAndTheFindings(t *testing.T) {
	report, ends := upgradecheck.NewReport("v1.38.0", 37), time.Now()
	want.Equal(t, condition.Reason(whyNotRaise(report, ends, ends.Add(-time.Second), time.Hour), ""), api.ReasonSoaking)
	want.NoError(t, whyNotRaise(report, ends, ends, time.Hour))
	report.Findings = append(report.Findings, upgradecheck.NewFinding(upgradecheck.Runtime, "a", "It is old"))
	want.Error(t, whyNotRaise(report, ends, ends, time.Hour), "runtime/a. It is old")
}

// Cluster API would take a lower patch number for a change of version.
func TestTheStatusKeepsItsVersionInTheFirstStep(t *testing.T) {
	plane := &controlPlane{NacelleControlPlane: &api.NacelleControlPlane{Status: api.ControlPlaneStatus{Version: "v1.36.8"}}}
	status := newStatusBuilder(plane, nil)
	status.setPods(tenant.State{Replicas: 3, UpToDate: 3})
	var err error
	status.Version, status.Versions, err = runningVersions(status.ControlPlaneStatus, "v1.37.3", "v1.37.3", 36)
	want.NoError(t, err)
	status.setUpgrade(upgradeProgress{version: "v1.37.3", state: tenant.Upgrade{Served: 36}})
	want.Equal(t, status.Version, "v1.36.8")
	want.Equal(t, status.Versions, []api.VersionCount{{Version: "v1.36.8", Replicas: 3}})

	_, reason, _ := upgradeProgress{version: "v1.37.3"}.describe("v1.36.0", false)
	want.Equal(t, reason, api.ReasonVersionHeld)
}

func TestASoakSaysHowLongCallsHaveBeenRecorded(t *testing.T) {
	report, now := upgradecheck.NewReport("v1.38.0", 37), time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
	report.CallsSince = now.Add(-time.Hour)
	want.Error(t, whyNotRaise(report, now.Add(time.Hour), now, 24*time.Hour), "only since 2030-01-02T02:00:00Z, not for the 24h")
	want.Equal(t, describeShortRecord(report, time.Hour, now), "")
}

func TestCallsThatOnlyTheFormerServerSawBlockForTheWindow(t *testing.T) {
	former, began := upgradecheck.NewReport("v1.37.2", 37), time.Now()
	former.Findings = []upgradecheck.Finding{{ID: "api/a"}, {ID: "api/recorded", LastCall: began}, {ID: "kubelet/a"}, {ID: "api/b"}}
	calls := unrecordedCalls(former, began)
	after := func(elapsed time.Duration, ignored ...string) error {
		report, now := upgradecheck.NewReport("v1.38.0", 37), began.Add(elapsed)
		addFormerCalls(&report, calls)
		report.Ignore(ignored, time.Hour, now)
		return whyNotRaise(report, began, now, time.Hour)
	}
	want.Error(t, after(time.Minute), "ignore: api/a, api/b. Kubernetes 1.38 removes")
	want.NoError(t, after(time.Minute, "api"))
	want.NoError(t, after(61*time.Minute))
	want.Equal(t, unrecordedCalls(upgradecheck.Report{}, began), tenant.FormerCalls{})
}
