//go:build lab

// Package docker tests the image and compose.yaml with a real Docker engine.
package docker

import (
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// engine is a Docker host, and the cluster that its kubeconfig names.
type engine struct {
	*lab.Docker
	*rig.API
	// checkout holds what the Dockerfile needs, with the binaries under test in bin.
	checkout string
}

func newEngine(t *testing.T, c *rig.Cluster) *engine {
	t.Helper()
	host := c.Lab.Docker("docker")
	e := &engine{Docker: host, API: &rig.API{T: t, Host: host.Host, KubeconfigPath: "/tmp/kubeconfig"}, checkout: "/var/tmp/nacelle"}
	e.Install(c.Binary, e.checkout+"/bin/nacelle")
	e.Install(product.Operator(t), e.checkout+"/bin/nacelle-operator")
	for _, name := range []string{".dockerignore", "Dockerfile", "LICENSE", "compose.yaml", "deploy"} {
		e.Run("cp", "-a", rig.RepoPath(t, name), e.checkout)
	}
	return e
}

func (e *engine) docker(args ...string) string {
	e.T.Helper()
	return e.Docker.Docker(args...)
}

func (e *engine) useKubeconfig(text string) {
	e.T.Helper()
	e.WriteFile(e.KubeconfigPath, []byte(text), 0o600)
	e.Connect()
}

func (e *engine) awaitHealthy(container string) {
	e.T.Helper()
	e.Eventually(container+" to be healthy", func() error {
		state := e.docker("inspect", "--format={{.State.Status}} {{json .State.Health}}", container)
		if !strings.HasPrefix(state, "running") {
			e.T.Fatalf("%s is %s\n%s", container, state, e.Try("docker", "logs", container))
		}
		return rig.Contains(state, `"Status":"healthy"`)
	})
}

func (e *engine) stopCleanly(container string) {
	e.T.Helper()
	e.docker("stop", container)
	if code := e.docker("wait", container); code != "0" {
		e.T.Errorf("%s exited with %s after docker stop:\n%s", container, code, e.Try("docker", "logs", container))
	}
}
