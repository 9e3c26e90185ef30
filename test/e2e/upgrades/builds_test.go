//go:build lab && long

package upgrades

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// build is Nacelle as it is built with one minor version of Kubernetes.
type build struct {
	binary, operator string
	// version is its Kubernetes, such as v1.37.3, and minor is then 1.37.
	version, minor string
}

func (b build) image() string { return "lab.test/nacelle:" + b.minor }

// release returns the version as the operator takes it, without the suffix of a release candidate.
func (b build) release() string { return upstream.Module{Version: b.version}.Release() }

// minors returns the builds in the folders that $NACELLE_TEST_MINORS lists, oldest first.
func minors(t *testing.T) (builds []build) {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("NACELLE_TEST_MINORS")) {
		b := build{binary: filepath.Join(dir, "nacelle"), operator: filepath.Join(dir, "nacelle-operator")}
		printed, err := toolcache.Output(exec.Command(b.binary, "version", "-o", "json"))
		want.NoError(t, err)
		var versions struct{ Kubernetes string }
		want.NoError(t, json.Unmarshal([]byte(printed), &versions))
		b.version, b.minor = versions.Kubernetes, "1."+strings.Split(versions.Kubernetes, ".")[1]
		builds = append(builds, b)
	}
	if len(builds) < 2 {
		t.Fatal("NACELLE_TEST_MINORS must list the folders of at least two builds; run `make upgrades`")
	}
	slices.SortFunc(builds, func(a, b build) int { return strings.Compare(a.minor, b.minor) })
	return builds
}

// wantStatus returns an error unless the output of `nacelle status -o json` is healthy, and names those versions.
func wantStatus(status lab.Result, running build, served string) error {
	if err := rig.Printed(status); err != nil {
		return err
	}
	var report struct{ KubernetesVersion, ServedKubernetesVersion string }
	if err := json.Unmarshal([]byte(status.Stdout), &report); err != nil {
		return err
	}
	if report.KubernetesVersion != running.version || report.ServedKubernetesVersion != served {
		return fmt.Errorf("it has %+v, want %s serving %s", report, running.version, served)
	}
	return nil
}
