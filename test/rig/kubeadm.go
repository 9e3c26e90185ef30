//go:build lab

package rig

import (
	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// AgentImage is the name of the image that BuildAgentImage returns.
const AgentImage = "lab.test/nacelle:test"

// kubeletUnit is the unit that upstream's packages install, plus the lab's cgroup driver.
const kubeletUnit = `[Unit]
After=containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
  --config=/var/lib/kubelet/config.yaml --config-dir=/etc/nacelle/kubelet.conf.d --cgroup-driver=cgroupfs $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
`

// BuildAgentImage returns the cluster's binary as an image named AgentImage.
func (c *Cluster) BuildAgentImage() images.Image {
	c.T.Helper()
	return images.FromBinary(c.T, AgentImage, c.Binary, "/nacelle")
}

// InstallKubeadm installs stock kubeadm and kubelet.
func (c *Cluster) InstallKubeadm(m *Machine) {
	c.T.Helper()
	c.InstallKubeadmFrom(m, upstream.Kubeadm(c.T), upstream.Kubelet(c.T))
}

// InstallKubeadmFrom installs the kubeadm and the kubelet at those paths.
func (c *Cluster) InstallKubeadmFrom(m *Machine, kubeadm, kubelet string) {
	c.T.Helper()
	m.Run("ln", "-sf", kubeadm, "/usr/bin/kubeadm")
	m.Run("ln", "-sf", kubelet, "/usr/bin/kubelet")
	m.WriteFile("/etc/systemd/system/kubelet.service", []byte(kubeletUnit), 0o644)
	c.Must(Printed(m.Shell("systemctl daemon-reload && systemctl enable kubelet && echo 1 > /proc/sys/net/ipv4/ip_forward")))
}

// JoinKubeadm calls InstallKubeadm and RunKubeadmJoin.
func (c *Cluster) JoinKubeadm(m *Machine) *Machine {
	c.T.Helper()
	c.InstallKubeadm(m)
	return c.RunKubeadmJoin(m)
}

// RunKubeadmJoin runs the kubeadm join command that the server prints.
func (c *Cluster) RunKubeadmJoin(m *Machine) *Machine {
	c.T.Helper()
	// kubeadm refuses cgroup v1 regardless of the cluster's configuration, and the lab has only v1.
	line := c.Nacelle("token", "create", "--print", "kubeadm") + " --ignore-preflight-errors=SystemVerification"
	c.Must(Printed(m.Shell(line), "This node has joined the cluster"))
	return m
}
