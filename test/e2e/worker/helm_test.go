//go:build lab

package worker

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

func TestStockHelmInstallsAChart(t *testing.T) {
	c := rig.Start(t)
	c.Join(c.Machine("worker"))
	chart := rig.RepoPath(t, "test/e2e/worker/testdata/chart")
	c.Helm("install", "demo", chart, "--wait")
	// The pod has no probe, so it is ready before it has printed anything.
	greeting := "hello from " + upstream.Kubernetes(t).Version
	c.Eventually("the first pod", func() error { return rig.Printed(c.TryKubectl("logs", "deployment/demo"), greeting) })
	c.Must(rig.Contains(c.Kubectl("get", "greetings", "-o", "name"), "greeting.lab.test/demo"))

	c.Helm("upgrade", "demo", chart, "--wait", "--set", "word=goodbye")
	c.Eventually("the upgraded pod", func() error { return rig.Printed(c.TryKubectl("logs", "deployment/demo"), "goodbye from") })
	c.Helm("uninstall", "demo", "--wait")
	c.Must(rig.Refused(c.TryKubectl("get", "deployment", "demo"), "NotFound"))
}
