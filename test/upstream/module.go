package upstream

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"sync"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

// Module is a dependency at the version that go.mod selects.
type Module struct {
	Version string
	// Dir holds its source, in the read-only module cache.
	Dir string
}

// Minor returns the minor version that is offset from the module's own. For v1.37.3 and -1, it returns "1.36".
func (m Module) Minor(offset int) string {
	return fmt.Sprint("1.", int(utilversion.MustParseSemantic(m.Version).Minor())+offset)
}

var kubernetes = sync.OnceValues(func() (Module, error) {
	var module Module
	described, err := toolcache.Output(exec.Command("go", "mod", "download", "-json", "k8s.io/kubernetes"))
	if err != nil {
		return module, err
	}
	err = json.Unmarshal([]byte(described), &module)
	return module, err
})

// Kubernetes returns the Kubernetes module that Nacelle embeds.
func Kubernetes(t testing.TB) Module {
	t.Helper()
	module, err := kubernetes()
	if err != nil {
		t.Fatalf("find the source of Kubernetes: %v", err)
	}
	return module
}
