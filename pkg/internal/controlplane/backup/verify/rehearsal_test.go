package verify

import (
	"errors"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAVersionThatTheCopyCannotServeDoesNotPassUnchecked(t *testing.T) {
	own := cluster.OldestMinor - 1
	var from source
	from.Manifest.KubernetesVersion = "v" + own.String() + ".3"
	rehearsal := Rehearsal{To: cluster.OldestMinor}

	_, err := rehearsal.run(t.Context(), from)
	want.Error(t, err, "so it can't check the upgrade")

	t.Log("Without a version to rise to, the server itself would not start.")
	_, err = Rehearsal{}.run(t.Context(), from)
	want.Error(t, err, "Start the server with --kubernetes-version "+cluster.OldestMinor.String())

	t.Log("Every finding of a running tenant counts, even one that a copy would normally make itself.")
	from.live = new(upgradecheck.NewReport(from.Manifest.KubernetesVersion, own))
	from.live.Findings = []upgradecheck.Finding{
		upgradecheck.NewFinding(upgradecheck.Stored, "old", "It is stored"),
		upgradecheck.NewFinding(upgradecheck.Kubelet, "a", "It is old"),
	}
	rehearsal.Ignored = []string{"stored"}
	outcome, err := rehearsal.run(t.Context(), from)
	want.NoError(t, err)
	want.Equal(t, outcome.Passed, false)
	want.Error(t, errors.New(outcome.Problem), "is blocked by kubelet/a. It is old")
	want.Equal(t, strings.Contains(outcome.Text(), "stored/old (ignored: on request)"), true)
}
