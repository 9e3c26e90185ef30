package version

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	clientinfo "k8s.io/client-go/pkg/version"
	baseinfo "k8s.io/component-base/version"

	"github.com/nacelle-k8s/nacelle/test/want"
)

const root = "../../../../"

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	want.NoError(t, err)
	return string(text)
}

func TestKubernetesIsTheVersionThatIsCompiledIn(t *testing.T) {
	compiled, err := exec.Command("go", "list", "-m", "-f={{.Version}}", "k8s.io/kubernetes").Output()
	want.NoError(t, err)
	if got := strings.TrimSpace(string(compiled)); got != Kubernetes {
		t.Errorf("the module file has Kubernetes %s, but the constant is %s; run `make minors`", got, Kubernetes)
	}
}

func TestGoInstallAcceptsGoMod(t *testing.T) {
	for line := range strings.Lines(readFile(t, root+"go.mod")) {
		if strings.HasPrefix(line, "replace") || strings.HasPrefix(line, "exclude") {
			t.Errorf("go install refuses a module with this line: %s", line)
		}
	}
}

func TestTheOtherMinorVersionsFollowGoMod(t *testing.T) {
	goMod := readFile(t, root+"go.mod")
	etcd := regexp.MustCompile(`go\.etcd\.io/\S+ \S+`)
	others, err := filepath.Glob(root + "kubernetes/*.mod")
	if len(others) == 0 {
		t.Fatalf("found no module files: %v", err)
	}
	for _, path := range others {
		derived := readFile(t, path)
		if !strings.Contains(derived, fmt.Sprintf("%x", sha256.Sum256([]byte(goMod)))) {
			t.Errorf("%s was derived from an earlier go.mod; run `make minors`", filepath.Base(path))
		}
		// Going back to the former minor version must not downgrade etcd. If one needs a newer etcd, raise it in go.mod.
		want.Equal(t, etcd.FindAllString(derived, -1), etcd.FindAllString(goMod, -1))
	}
}

func TestUpstreamReportsTheEmbeddedVersion(t *testing.T) {
	for _, got := range []string{baseinfo.Get().GitVersion, clientinfo.Get().GitVersion} {
		if got != Kubernetes {
			t.Errorf("upstream reports %s, want %s", got, Kubernetes)
		}
	}
}
