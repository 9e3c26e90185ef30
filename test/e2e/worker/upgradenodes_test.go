//go:build lab

package worker

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// upgradeNodes runs `nacelle upgrade nodes` on the server's host.
func upgradeNodes(c *rig.Cluster, flags ...string) lab.Result {
	c.T.Helper()
	result := c.Server.Try(append([]string{c.Binary, "upgrade", "nodes"}, flags...)...)
	c.T.Log(result)
	return result
}

// requireInstalled checks that the machine has that binary and runs it, and that no upgrade has left anything behind.
func requireInstalled(c *rig.Cluster, m *rig.Machine, binary string) {
	c.T.Helper()
	m.Run("cmp", "/usr/local/bin/nacelle", binary)
	m.Run("cmp", "/proc/"+string(m.ReadFile("/var/lib/nacelle-agent/agent.pid"))+"/exe", binary)
	requireNoLeftovers(c, m)
}

func requireNoLeftovers(c *rig.Cluster, m *rig.Machine) {
	c.T.Helper()
	for _, path := range []string{"/usr/local/bin/.nacelle-upgrade", "/etc/systemd/system/nacelle-upgrade.service"} {
		if m.Exists(path) {
			c.T.Errorf("the upgrade left %s on %s", path, m.NodeName)
		}
	}
}

func TestUpgradeNodesBringsTheServersBinaryAndKeepsPods(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Join(machineWith(c, "worker", olderBinary(t)))
	c.RunPods(rig.WebPod("web", "worker"))
	container := c.ContainerID("web")

	// Neither of a node's identities can give an order.
	for _, identity := range [][]string{
		{"--as=system:node:worker", "--as-group=system:nodes"}, {"--as=nacelle:agent:worker", "--as-group=nacelle:agents"},
	} {
		for _, verb := range []string{"create", "update", "patch"} {
			answer := c.TryKubectl(append(identity, "auth", "can-i", verb, "configmap/nacelle-node-upgrade", "-n", "kube-system")...)
			if answer.ExitCode == 0 || rig.Contains(answer.Stdout, "no") != nil {
				t.Errorf("%s may %s the orders: %s", identity[0], verb, answer)
			}
		}
	}

	c.Must(rig.Printed(upgradeNodes(c, "--kubeconfig", rig.Kubeconfig, "--data-dir", "/nowhere"),
		"worker: Downloading (node 1 of 1)", "worker: Upgraded, and Ready", "1 upgraded"))
	requireInstalled(c, m, c.Binary)
	c.AwaitLogsAndExec("web")
	if c.ContainerID("web") != container {
		t.Error("the upgrade restarted a container")
	}
	c.Must(rig.Printed(upgradeNodes(c), "0 upgraded"))
}
