//go:build bench

package benchmarks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

var (
	addonsOff = []string{"--network-policy=false"}
	addonsOn  = []string{"--network-policy", "--metrics-server", "--local-storage", "--node-load-balancer"}
)

// TestAddons measures the idle memory of a single server, with the four add-ons off and with them on.
// It does so with no worker and with one, whose agent it measures too. Two more kinds of server show how much of
// the difference is the cost of serving any metrics-server.
func TestAddons(t *testing.T) {
	var measurements []func()
	startEmpty := func(server row, args ...string) *rig.Cluster {
		c := rig.Start(t, args...)
		measurements = append(measurements, func() { record(t, server, nacelle, privateMiB(c.Process)) })
		return c
	}
	start := func(server row, args ...string) (*rig.Cluster, *rig.Machine) {
		c := startEmpty(server, args...)
		c.Images = append(c.Images, images.MetricsServer(t))
		worker := c.Join(c.Machine("worker"))
		c.Kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns")
		return c, worker
	}
	for range runs(t, 3) {
		startEmpty(emptyAddonsOff, addonsOff...)
		startEmpty(emptyAddonsOn, addonsOn...)
		start(serverThreeAddons, "--network-policy", "--local-storage", "--node-load-balancer")
		_, workerOff := start(serverAddonsOff, addonsOff...)
		on, workerOn := start(serverAddonsOn, addonsOn...)
		own, _ := start(serverOwnMetrics, addonsOff...)
		own.Kubectl("apply", "--kustomize", own.CopyMetricsServerManifests())
		awaitMetrics(on.API)
		awaitMetrics(own.API)
		measurements = append(measurements, func() {
			record(t, agentAddonsOff, nacelle, agentMiB(workerOff))
			record(t, agentAddonsOn, nacelle, agentMiB(workerOn))
		})
	}
	time.Sleep(idleFor)
	for _, measure := range measurements {
		measure()
	}
}

func awaitMetrics(api *rig.API) {
	api.Eventually("the metrics API", func() error { return rig.Printed(api.TryKubectl("top", "nodes")) })
}

// TestAddonsInTheChart measures the server and the sidecar of a tenant with one worker, with the four add-ons off and with them on.
func TestAddonsInTheChart(t *testing.T) {
	count := runs(t, 3)
	h := rig.StartHosting(t, 2*count)
	h.Images = append(h.Images, images.MetricsServer(t))
	var measurements []func()
	start := func(name string, server, sidecar row, values string) *rig.Tenant {
		tenant := h.Tenant(name)
		tenant.Helm(append(tenant.AtNodePort(), "--set", values, "--wait")...)
		tenant.Connect()
		tenant.JoinWorker(h.Machine(name + "-worker"))
		tenant.Kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns")
		measurements = append(measurements, func() {
			record(t, server, nacelle, containerMiB(tenant, "server"))
			record(t, sidecar, nacelle, containerMiB(tenant, "sidecar"))
		})
		return tenant
	}
	for run := range count {
		start(fmt.Sprint("off", run), tenantAddonsOff, sidecarAddonsOff, "cluster.networkPolicy=false")
		tenant := start(fmt.Sprint("on", run), tenantAddonsOn, sidecarAddonsOn,
			"cluster.networkPolicy=true,cluster.metricsServer=true,cluster.localStorage=true,cluster.nodeLoadBalancer=true")
		awaitMetrics(tenant.API)
	}
	time.Sleep(idleFor)
	for _, measure := range measurements {
		measure()
	}
}

// containerMiB returns the anonymous memory of the process in one container of a tenant's first replica.
func containerMiB(tenant *rig.Tenant, container string) float64 {
	id := strings.TrimPrefix(tenant.Container(0, container).ContainerID, "containerd://")
	status := tenant.Hosting.Worker.Shell(`cat /proc/$(ctr --namespace k8s.io tasks list | awk '$1 == "` + id + `" { print $2 }')/status`)
	return procField(status.Stdout, "RssAnon:") / 1024
}

// agentMiB returns the anonymous memory of a machine's agent, without the kubelet and kube-proxy.
func agentMiB(m *rig.Machine) float64 {
	status := m.Shell("cat /proc/$(systemctl show --property MainPID --value nacelle-agent)/status")
	return procField(status.Stdout, "RssAnon:") / 1024
}
