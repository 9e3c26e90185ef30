//go:build lab && release

package release

import (
	"os"
	"os/exec"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

// run runs a command in the repository with more variables, and returns its trimmed output.
func run(t *testing.T, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = rig.RepoPath(t, "."), append(os.Environ(), env...)
	output, err := toolcache.Output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// checkServes checks that a write succeeds, and that the server reports the embedded Kubernetes version.
func checkServes(api *rig.API) {
	api.T.Helper()
	api.Kubectl("create", "namespace", "released")
	version, err := api.Client.Discovery().ServerVersion()
	api.Must(err)
	if embedded := upstream.Kubernetes(api.T).Version; version.GitVersion != embedded {
		api.T.Errorf("the server reports %s, want %s", version.GitVersion, embedded)
	}
}
