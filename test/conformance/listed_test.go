//go:build lab && conformance

package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// listedTest is an entry in upstream's list of conformance tests.
type listedTest struct {
	CodeName string
	// Release names the versions that added and changed the test, such as "v1.21, v1.35".
	Release string
}

// lastRelease returns the minor version that last added or changed the test.
func (l listedTest) lastRelease() *utilversion.Version {
	return utilversion.MustParseMajorMinor(l.Release[strings.LastIndex(l.Release, " ")+1:])
}

func listedTests(t *testing.T) (tests []listedTest) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(upstream.Kubernetes(t).Dir, "test/conformance/testdata/conformance.yaml"))
	want.NoError(t, err)
	want.NoError(t, yaml.Unmarshal(text, &tests))
	return tests
}
