//go:build lab

// Package worker tests `nacelle join`, `upgrade` and `leave`, and the agent, on real workers.
package worker

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

func TestJoinRunsWorkloadsAndLeaveUndoesIt(t *testing.T) {
	c := rig.Start(t)
	m := c.Machine("Rack1-NODE")
	const networkState = "ip -o link | cut -d: -f2; ip -o address | cut -d' ' -f2-7; iptables-save | grep -E 'NACELLE|KUBE|CNI'; " +
		"cat /proc/sys/net/ipv4/conf/all/route_localnet; find /sys/fs/cgroup -name 'kubepods*'"
	before := m.Shell(networkState).Stdout

	c.Join(m, "--node-label", "rack=a1", "--node-taint", "slow=yes:PreferNoSchedule", "--kubelet-arg", "max-pods=42")
	c.Must(rig.Contains(m.Run("iptables-save"), "-A KUBE-SERVICES -d 10.96.0.1/32"))
	if log := m.UnitLog("nacelle-agent.service"); strings.Contains(log, "nacelle-proxy exited") {
		t.Errorf("kube-proxy had to restart:\n%s", log)
	}
	c.Must(rig.Contains(c.Kubectl("get", "--raw", "/api/v1/nodes/rack1-node/proxy/configz"),
		`"shutdownGracePeriod":"30s"`, `"shutdownGracePeriodCriticalPods":"10s"`))
	c.Must(c.NodeIs("rack1-node", corev1.ConditionTrue))
	node := c.Node("rack1-node")
	tainted := slices.Contains(node.Spec.Taints, corev1.Taint{Key: "slow", Value: "yes", Effect: corev1.TaintEffectPreferNoSchedule})
	if node.Labels["rack"] != "a1" || !tainted || node.Status.Capacity.Pods().Value() != 42 ||
		node.Status.NodeInfo.KubeletVersion != upstream.Kubernetes(t).Version {
		t.Errorf("the node lacks what join was given: %v", node)
	}
	m.Run("systemd-analyze", "verify", "/etc/systemd/system/nacelle-agent.service")

	c.Kubectl("create", "deployment", "shop", "--image", rig.BusyboxImage, "--", "env", "POD=shop", "sh", "-c", rig.WebScript)
	c.Kubectl("expose", "deployment", "shop", "--port=80", "--target-port=8080")
	client := rig.WebPod("client", m.NodeName)
	client.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: 8888}}
	c.RunPods(client)
	c.Must(rig.Printed(c.TryKubectl("logs", "client"), "client started"))
	c.AwaitFetch("client", "http://shop.default.svc.cluster.local", "shop")
	c.Must(rig.Contains(c.Nacelle("status"), "rack1-node", "connected"))

	// A new name of the API reaches all nodes at the same moment, so it must restart nothing there.
	children := func() (pids []string) { // except short-lived ones, such as iptables
		return strings.Fields(m.Shell(`for pid in $(cat /proc/$(cat /var/lib/nacelle-agent/agent.pid)/task/*/children); do
			grep -qa -e --kubeconfig /proc/$pid/cmdline && echo $pid; done | sort`).Stdout)
	}
	running := children()
	c.StopServer()
	c.StartServer("--san", "added.test")
	c.Eventually("the node to learn of the name", func() error {
		return rig.Contains(m.Run("cat", "/var/lib/nacelle-agent/cluster.json"), "added.test")
	})
	c.AwaitLogsAndExec("client")
	if now := children(); len(running) != 2 || !slices.Equal(now, running) {
		t.Errorf("the kubelet and kube-proxy were processes %v, and are %v", running, now)
	}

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
		"/etc/systemd/system/nacelle-agent.service", "/etc/nacelle/agent.yaml", "/var/lib/nacelle-agent",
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

	// The name is free at once, and the binary that join installed is still there.
	m.Run("rm", "/usr/bin/nacelle")
	c.Join(m)
	c.Must(c.NodeIs(m.NodeName, corev1.ConditionTrue))
}
