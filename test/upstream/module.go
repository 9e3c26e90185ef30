package upstream

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

// Module is a dependency at one version.
type Module struct {
	Version string
	// Dir holds its source, in the read-only module cache.
	Dir string
}

// Minor returns the minor version that is offset from the module's own. For v1.37.3 and -1, it returns "1.36".
func (m Module) Minor(offset int) string {
	return fmt.Sprint("1.", int(utilversion.MustParseSemantic(m.Version).Minor())+offset)
}

// Release returns the version without the suffix of a release candidate, as a control plane's spec.version has it.
func (m Module) Release() string {
	release, _, _ := strings.Cut(m.Version, "-")
	return release
}

var kubernetes = sync.OnceValues(func() (Module, error) { return Download("k8s.io/kubernetes") })

// Download fetches a module if need be. path may end in @VERSION, and otherwise means the version that Nacelle is built with.
func Download(path string) (Module, error) {
	download := exec.Command("go", "mod", "download", "-json", path)
	if strings.Contains(path, "@") { // inside this module, Go would add it to go.sum
		download = toolcache.GoOutside(os.TempDir(), "mod", "download", "-json", path)
	}
	var module Module
	described, err := toolcache.Output(download)
	if err != nil {
		return module, err
	}
	err = json.Unmarshal([]byte(described), &module)
	return module, err
}

// Kubernetes returns the Kubernetes module that Nacelle embeds.
func Kubernetes(t testing.TB) Module {
	t.Helper()
	module, err := kubernetes()
	if err != nil {
		t.Fatalf("find the source of Kubernetes: %v", err)
	}
	return module
}
