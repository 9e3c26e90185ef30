//go:build lab

package worker

import (
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// olderBinary returns a nacelle with the version v0.0.1-older.
func olderBinary(t *testing.T) string {
	return upstream.Program{
		Name:      "nacelle-older",
		Package:   "./cmd/nacelle",
		Variables: []string{"github.com/nacelle-k8s/nacelle/pkg/internal/base/version.release=v0.0.1-older"},
	}.Path(t)
}

// machineWith adds a machine that joins with another binary than the server's.
func machineWith(c *rig.Cluster, name, binary string) *rig.Machine {
	m := c.Machine(name)
	m.Run("ln", "-sf", binary, "/usr/bin/nacelle")
	return m
}

func TestUpgradeBringsTheServersBinaryAndKeepsPods(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Join(machineWith(c, "worker", olderBinary(t)))
	c.RunPods(rig.WebPod("web", "worker"))
	container := c.ContainerID("web")
	c.Must(rig.Contains(c.Nacelle("status"), "v0.0.1-older"))

	c.Must(rig.Printed(m.Try("nacelle", "upgrade"), "This node now runs"))
	m.Run("cmp", "/usr/local/bin/nacelle", c.Binary)
	c.AwaitLogsAndExec("web")
	if status := c.Nacelle("status"); strings.Contains(status, "v0.0.1-older") || !strings.Contains(status, "connected") {
		t.Errorf("status after the upgrade:\n%s", status)
	}
	if c.ContainerID("web") != container {
		t.Error("the upgrade restarted a container")
	}
	c.Must(rig.Printed(m.Try("nacelle", "upgrade"), "already runs"))
}
