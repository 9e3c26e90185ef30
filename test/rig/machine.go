//go:build lab

package rig

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
)

// Each machine has a registry on its own loopback, so that pulls need no hole in a test's firewall.
const mirrorConfig = `server = "http://127.0.0.1:5000"
[host."http://127.0.0.1:5000"]
`

// kubeletDropIn turns off disk eviction and image garbage collection, because the machine's disk may be nearly full.
const kubeletDropIn = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%, imagefs.inodesFree: 0%}
`

// Machine is a lab worker that has containerd and a registry, and may have joined.
type Machine struct {
	*lab.Worker
	// NodeName is the default name of its Node.
	NodeName string
	registry http.Handler
}

// Machine adds a machine that is ready to join. It has `nacelle` in /usr/bin.
func (c *Cluster) Machine(name string, options ...lab.Option) *Machine {
	c.T.Helper()
	m := &Machine{Worker: c.Lab.Worker(name, options...), NodeName: strings.ToLower(name), registry: images.Registry(c.T, c.Images...)}
	c.provision(m)
	return m
}

// Reinstall wipes the machine, and makes it ready to join again.
func (c *Cluster) Reinstall(m *Machine) {
	c.T.Helper()
	m.Wipe()
	c.provision(m)
}

func (c *Cluster) provision(m *Machine) {
	m.AddHostsEntry(EndpointName, c.EndpointIP)
	// CoreDNS needs a name server to forward to. Nothing listens here, so lookups fail at once.
	m.WriteFile("/etc/resolv.conf", fmt.Appendf(nil, "nameserver %s\n", m.IP), 0o644)
	m.WriteFile("/etc/containerd/certs.d/_default/hosts.toml", []byte(mirrorConfig), 0o644)
	m.WriteFile("/etc/nacelle/kubelet.conf.d/lab.conf", []byte(kubeletDropIn), 0o644)
	m.Run("ln", "-sf", c.Binary, "/usr/bin/nacelle")
	m.serveRegistry()
}

func (m *Machine) serveRegistry() {
	listener := m.Listen("tcp", "127.0.0.1:5000")
	server := &http.Server{Handler: m.registry, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // ends at power-off
}

// Boot starts a machine that was powered off.
func (m *Machine) Boot() {
	m.Worker.Boot()
	m.serveRegistry()
}

// Join runs the join command that the server prints, with flags appended. The node is then Ready.
func (c *Cluster) Join(m *Machine, flags ...string) *Machine {
	c.T.Helper()
	line := c.Nacelle("token", "create") + " " + strings.Join(flags, " ")
	began := time.Now()
	c.Must(Printed(m.Shell(line)))
	c.T.Logf("nacelle join on %s returned after %s", m.Name, time.Since(began).Round(10*time.Millisecond))
	return m
}

// Node returns the Node object.
func (a *API) Node(name string) *corev1.Node {
	a.T.Helper()
	node, err := a.Client.CoreV1().Nodes().Get(a.Context(), name, metav1.GetOptions{})
	a.Must(err)
	return node
}

// NodeIs returns an error unless the node's Ready condition has that status.
func (a *API) NodeIs(name string, want corev1.ConditionStatus) error {
	node, err := a.Client.CoreV1().Nodes().Get(a.Context(), name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != want {
			return fmt.Errorf("node %s has Ready=%s: %s", name, condition.Status, condition.Message)
		} else if condition.Type == corev1.NodeReady {
			return nil
		}
	}
	return fmt.Errorf("node %s has no Ready condition", name)
}

// AwaitReady waits for the node to be Ready.
func (a *API) AwaitReady(name string) {
	a.T.Helper()
	a.Eventually("node "+name+" to be Ready", func() error { return a.NodeIs(name, corev1.ConditionTrue) })
}
