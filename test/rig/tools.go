//go:build lab

package rig

import (
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

// RepoPath returns the absolute path of a file in the repository, which lab hosts see too.
func RepoPath(t testing.TB, path string) string {
	t.Helper()
	root, err := toolcache.RepoRoot()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(root, path)
}

// TryHelm runs the Helm that `make lab-tools` installed.
func (a *API) TryHelm(args ...string) lab.Result {
	a.T.Helper()
	return a.Host.Try(append([]string{RepoPath(a.T, ".tools/bin/helm"), "--kubeconfig", a.KubeconfigPath}, args...)...)
}

// Helm runs Helm, which must succeed, and returns its output.
func (a *API) Helm(args ...string) string {
	a.T.Helper()
	result := a.TryHelm(args...)
	a.Must(Printed(result))
	return result.Stdout
}
