//go:build lab && release

package release

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

const module = "github.com/nacelle-k8s/nacelle"

// TestGoInstall installs the last commit, not the working tree.
func TestGoInstall(t *testing.T) {
	dir := t.TempDir()
	// A repository of its own holds only HEAD, on a branch, whatever state the checkout is in.
	origin, gitConfig := filepath.Join(dir, "origin.git"), filepath.Join(dir, "gitconfig")
	run(t, nil, "git", "init", "--bare", "--initial-branch=main", origin)
	run(t, nil, "git", "-C", origin, "fetch", "--update-shallow", rig.RepoPath(t, "."), "HEAD:main")
	commit := run(t, nil, "git", "-C", origin, "rev-parse", "main")
	redirect := fmt.Sprintf("[url %q]\n\tinsteadOf = https://%s\n", "file://"+origin, module)
	if err := os.WriteFile(gitConfig, []byte(redirect), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, []string{"GIT_CONFIG_GLOBAL=" + gitConfig, "GIT_ALLOW_PROTOCOL=file", "GOPRIVATE=" + module, "GOBIN=" + dir},
		"go", "install", module+"/cmd/nacelle@"+commit)

	host := lab.New(t).Host("laptop")
	host.Install(filepath.Join(dir, "nacelle"), "/usr/local/bin/nacelle")
	api := &rig.API{T: t, Host: host, KubeconfigPath: rig.Kubeconfig}
	api.Must(rig.Printed(host.Try("nacelle", "version"), commit[:12], "Kubernetes "+upstream.Kubernetes(t).Version))
	host.Start("nacelle", "server")
	api.Eventually("the server to be healthy", func() error { return rig.Printed(host.Try("nacelle", "status")) })
	api.Connect()
	checkServes(api)
}
