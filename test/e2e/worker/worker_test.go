//go:build lab

// Package worker tests the life of a machine that `nacelle join` makes a node.
package worker

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/test/rig"
)

func TestJoinRunsWorkloadsAndLeaveUndoesIt(t *testing.T) {
	c := rig.Start(t)
	m := c.Machine("Rack1-NODE")
	const networkState = "ip -o link | cut -d: -f2; ip -o address | cut -d' ' -f2-7; iptables-save | grep -E 'NACELLE|KUBE'"
	before := m.Shell(networkState).Stdout

	c.Join(m, "--node-label", "rack=a1", "--node-taint", "slow=yes:PreferNoSchedule", "--kubelet-arg", "max-pods=42")
	c.Must(c.NodeIs("rack1-node", corev1.ConditionTrue))
	node := c.Node("rack1-node")
	tainted := slices.Contains(node.Spec.Taints, corev1.Taint{Key: "slow", Value: "yes", Effect: corev1.TaintEffectPreferNoSchedule})
	if node.Labels["rack"] != "a1" || !tainted || node.Status.Capacity.Pods().Value() != 42 || node.Status.NodeInfo.KubeletVersion != "v1.37.2" {
		t.Errorf("the node lacks what join was given: %v", node)
	}
	m.Run("systemd-analyze", "verify", "/etc/systemd/system/nacelle-agent.service")

	c.Kubectl("create", "deployment", "shop", "--image", rig.BusyboxImage, "--", "env", "POD=shop", "sh", "-c", rig.WebScript)
	c.Kubectl("expose", "deployment", "shop", "--port=80", "--target-port=8080")
	c.RunPods(rig.WebPod("client", m.NodeName))
	c.Must(rig.Printed(c.TryKubectl("logs", "client"), "client started"))
	c.AwaitFetch("client", "http://shop.default.svc.cluster.local", "shop")
	c.Must(rig.Contains(c.Nacelle("status"), "rack1-node", "connected"))

	// A rerun needs no valid token, takes new settings, and restarts no pod.
	container := c.ContainerID("client")
	line := c.Nacelle("token", "create")
	c.Nacelle("token", "delete", strings.Fields(line)[4])
	c.Must(rig.Printed(m.Shell(line+" --node-name Rack1-NODE --node-label rack=b2"), "already joined", "is Ready"))
	if label := c.Node(m.NodeName).Labels["rack"]; label != "b2" {
		t.Errorf("after a rerun the label is %q, want b2", label)
	}
	c.AwaitLogsAndExec("client")
	if c.ContainerID("client") != container {
		t.Error("the rerun restarted a container")
	}
	c.Must(rig.Refused(m.Shell(line+" --node-name other"), "has joined as rack1-node", "nacelle leave"))
	c.Must(rig.Refused(m.Shell(strings.Replace(line, ":6443", ":1", 1)), "can't reach"))

	c.Must(rig.Printed(m.Try("nacelle", "leave"), "kubectl delete node rack1-node"))
	for _, path := range []string{
		"/usr/local/bin/nacelle", "/etc/systemd/system/nacelle-agent.service", "/etc/nacelle/agent.yaml", "/var/lib/nacelle-agent",
		"/etc/sysctl.d/90-nacelle.conf", "/etc/modules-load.d/nacelle.conf", "/etc/cni/net.d/10-nacelle.conflist", "/var/lib/kubelet/pods",
	} {
		if m.Exists(path) {
			t.Errorf("leave left %s", path)
		}
	}
	if !m.Exists("/etc/nacelle/kubelet.conf.d/lab.conf") {
		t.Error("leave removed a file of the user's")
	}
	if after := m.Shell(networkState).Stdout; after != before {
		t.Errorf("leave left the network as\n%s\nwant\n%s", after, before)
	}
	if containers := m.Run("ctr", "--namespace", "k8s.io", "containers", "list", "--quiet"); containers != "" {
		t.Errorf("leave left containers: %s", containers)
	}
	c.Must(rig.Printed(m.Shell("/usr/bin/nacelle leave"), "has not joined"))

	// The name is free at once.
	c.Join(m)
	c.Must(c.NodeIs(m.NodeName, corev1.ConditionTrue))
}
