package product

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// Build is Nacelle as it is built with one minor version of Kubernetes.
type Build struct {
	Binary, Operator string
	// Version is its Kubernetes, such as v1.38.0-rc.0. Release is then v1.38.0, and Minor is 1.38.
	Version, Release, Minor string
}

// Minors returns the builds in the folders that $NACELLE_TEST_MINORS lists, oldest first.
func Minors(t testing.TB) (builds []Build) {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("NACELLE_TEST_MINORS")) {
		binary := filepath.Join(dir, "nacelle")
		printed, err := toolcache.Output(exec.Command(binary, "version", "-o", "json"))
		want.NoError(t, err)
		var versions struct{ Kubernetes string }
		want.NoError(t, json.Unmarshal([]byte(printed), &versions))
		embedded := upstream.Module{Version: versions.Kubernetes}
		builds = append(builds, Build{
			Binary: binary, Operator: filepath.Join(dir, "nacelle-operator"),
			Version: embedded.Version, Release: embedded.Release(), Minor: embedded.Minor(0),
		})
	}
	if len(builds) < 2 {
		t.Fatal("NACELLE_TEST_MINORS must list the folders of at least two builds; `make upgrades` and `make bench-minors` set it")
	}
	slices.SortFunc(builds, func(a, b Build) int { return strings.Compare(a.Minor, b.Minor) })
	return builds
}
