//go:build lab && long

package moves

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/stock"
)

// kube-proxy must leave the limits of connection tracking alone, because the lab's hosts share a kernel.
const olderKubeadmConfig = kubeadmConfig + `---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
`

const (
	loadBalancerConfig = `global
  maxconn 1000
listen api
  mode tcp
  bind :6443
  timeout connect 5s
  timeout client 1h
  timeout server 1h
  server master %s:6443
`
	routedNetwork = `{"cniVersion": "0.4.0", "name": "pods",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "%s", "routes": [{"dst": "0.0.0.0/0"}]}}]}`
	ignoreCgroupV1 = " --ignore-preflight-errors=SystemVerification"
)

// olderCluster is a cluster that `kubeadm init` of stock.OlderVersion has set up, with static pods. Its endpoint is a load
// balancer on the host where Nacelle will run.
type olderCluster struct {
	*rig.Cluster
	master, worker *rig.Machine
	loadBalancer   *lab.Process
}

func startOlderCluster(t *testing.T) *olderCluster {
	c := &olderCluster{Cluster: rig.New(t)}
	c.Images = append(c.Images, c.BuildAgentImage())
	c.addKubeadmImages()
	c.master, c.worker = c.Machine("master"), c.Machine("worker")
	c.prepare(c.master, "10.244.0.0/24", c.worker)
	c.prepare(c.worker, "10.244.1.0/24", c.master)
	c.Server.WriteFile("/etc/api.cfg", fmt.Appendf(nil, loadBalancerConfig, c.master.IP), 0o644)
	c.loadBalancer = c.Server.Start("haproxy", "-db", "-f", "/etc/api.cfg")

	c.master.WriteFile("/root/kubeadm.yaml",
		fmt.Appendf(nil, olderKubeadmConfig, c.master.IP, stock.OlderVersion, rig.EndpointName, stock.PodRange), 0o600)
	c.Must(rig.Printed(c.master.Shell("kubeadm init --config /root/kubeadm.yaml" + ignoreCgroupV1)))
	c.KubeconfigPath = "/root/admin.conf"
	c.Server.WriteFile(c.KubeconfigPath, c.master.ReadFile("/etc/kubernetes/admin.conf"), 0o600)
	c.Connect()
	c.join(c.worker, c.master.Run("kubeadm", "token", "create", "--print-join-command"))
	return c
}

// addKubeadmImages adds each image that kubeadm asks for.
func (c *olderCluster) addKubeadmImages() {
	list := c.Server.Run(stock.Older(c.T, "kubeadm"), "config", "images", "list", "--kubernetes-version", stock.OlderVersion)
	for name := range strings.FieldsSeq(list) {
		var image images.Image
		switch program, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":"); program {
		case "pause":
			image = images.Pause(c.T).As(name)
		case "coredns":
			image = images.CoreDNS(c.T).As(name)
		case "etcd":
			image = images.ForKubeadm(c.T, name, program, stock.OlderEtcd(c.T, tag[:strings.LastIndex(tag, ".")]))
		default:
			image = images.ForKubeadm(c.T, name, program, stock.Older(c.T, program))
		}
		c.Images = append(c.Images, image)
	}
}

// prepare installs the older kubeadm and kubelet, and a pod network that the other machine has a route to.
func (c *olderCluster) prepare(m *rig.Machine, pods string, other *rig.Machine) {
	c.InstallKubeadmFrom(m, stock.Older(c.T, "kubeadm"), stock.Older(c.T, "kubelet"))
	m.WriteFile("/etc/cni/net.d/10-own.conflist", fmt.Appendf(nil, routedNetwork, pods), 0o644)
	other.Run("ip", "route", "add", pods, "via", m.IP.String())
}

// join runs a kubeadm join command, and waits until the node is Ready.
func (c *olderCluster) join(m *rig.Machine, command string) {
	c.T.Helper()
	c.Must(rig.Printed(m.Shell(strings.TrimSpace(command)+ignoreCgroupV1), "This node has joined the cluster"))
	c.AwaitReady(m.NodeName)
	c.Must(rig.Contains(c.Node(m.NodeName).Status.NodeInfo.KubeletVersion, stock.OlderVersion))
}

// stopAndImport stops the control plane as the guide says, and imports it into /root/cluster.tar.gz on the master.
func (c *olderCluster) stopAndImport() lab.Result {
	c.Must(rig.Printed(c.master.Shell("cd /etc/kubernetes && mkdir stopped && mv manifests/kube-*.yaml stopped")))
	c.Eventually("the API server to stop", func() error { return rig.Refused(c.master.Try("pgrep", "-x", "kube-apiserver")) })
	c.loadBalancer.Signal(syscall.SIGKILL)
	c.loadBalancer.Wait()
	snapshot := stock.ControlPlane{Dir: "/etc/kubernetes", EtcdPort: 2379}.Snapshot(c.T, c.master)
	c.master.WriteFile("/root/etcd.snapshot", snapshot, 0o600)
	return c.master.Shell("nacelle import kubeadm /root/cluster.tar.gz --etcd-snapshot /root/etcd.snapshot" +
		" --agent-image " + rig.AgentImage)
}
