package agent

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/podnet"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const addressCheckPeriod = 5 * time.Second

// node is the agent under one set of cluster settings and addresses.
type node struct {
	*agent
	settings cluster.Settings
	ips      []netip.Addr // only if the agent owns the kubelet
	tasks    sync.WaitGroup
}

// serveUntilChange runs the node's parts until the cluster's settings or the machine's addresses change.
func (a *agent) serveUntilChange(ctx context.Context, settingsChanged lifecycle.Trigger) error {
	n := &node{agent: a}
	var err error
	for n.settings, err = worker.LoadSettings(); err != nil; n.settings, err = worker.LoadSettings() {
		if !settingsChanged.Wait(ctx, time.Minute) { // the first copy is on its way
			return nil
		}
	}
	if err := worker.PrepareKernel(ctx, n.settings.Network); err != nil {
		return err
	}
	if a.ownsKubelet {
		if n.ips, err = a.Addresses(ctx, n.settings.Network); err != nil {
			return err
		}
	}

	defer n.tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	n.start(ctx)
	for settingsChanged.Wait(ctx, addressCheckPeriod) {
		if latest, err := worker.LoadSettings(); err == nil && !reflect.DeepEqual(affectingNodes(latest), affectingNodes(n.settings)) {
			logging.Log().Info("Restarting the node's services, as the cluster's settings changed")
			break
		}
		if slices.ContainsFunc(n.ips, func(ip netip.Addr) bool { return !worker.HasAddress(ip) }) {
			logging.Log().Info("Restarting the node's services, as its address changed")
			break
		}
	}
	return nil
}

func affectingNodes(settings cluster.Settings) cluster.Settings {
	settings.DNS, settings.ImageMirror, settings.AgentImage, settings.AgentImagePullSecret = false, "", "", ""
	return settings
}

// start runs each part by itself, so that none waits for another that it doesn't need.
func (n *node) start(ctx context.Context) {
	var gates []*lifecycle.Gate
	keep := func(name string, run func(context.Context, *lifecycle.Gate) error) {
		gate := lifecycle.NewGate(name)
		gates = append(gates, gate)
		n.tasks.Go(func() {
			_ = lifecycle.Retry(ctx, name, 5*time.Second, func(ctx context.Context) error {
				err := run(ctx, gate)
				if err != nil {
					gate.Close(err)
				}
				return err
			})
		})
	}
	if n.ownsKubelet {
		keep("kubelet", n.runKubelet)
		keep("labels", n.labelNode)
	}
	keep("forwarder", n.runForwarder)
	keep("api-rules", func(ctx context.Context, working *lifecycle.Gate) error {
		working.Open()
		return podnet.KeepAPIRules(ctx, n.settings.Network, n.settings.KubeProxy)
	})
	keep("kube-proxy", n.runKubeProxy)
	keep("pod-network", n.runPodNetwork)
	if n.settings.Tunnel {
		keep("tunnel", n.runTunnel)
	}
	n.health.watch(gates)
}

func (n *node) server() tunnel.Server {
	return tunnel.Server{Endpoint: n.Endpoint, TLS: agentTLS, Kubelet: &n.kubeletDoor}
}

func (n *node) runTunnel(ctx context.Context, connected *lifecycle.Gate) error {
	if awaitCertificate(ctx, worker.AgentCert) {
		tunnel.Serve(ctx, n.server(), connected)
	}
	return nil
}

func (n *node) runForwarder(ctx context.Context, working *lifecycle.Gate) error {
	if err := podnet.AddForwarderAddress(n.settings.Network); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", n.settings.Forwarder().String())
	if err != nil {
		return err
	}
	working.Open()
	tunnel.Forward(ctx, listener, n.server())
	return nil
}

func (n *node) runPodNetwork(ctx context.Context, working *lifecycle.Gate) error {
	runtime, err := worker.InspectRuntime(ctx, n.CRISocket)
	if err != nil && n.ownsKubelet { // kubeadm may have chosen a socket that we don't know
		return err
	}
	if !n.settings.PodNetwork {
		working.Open()
		return podnet.Remove(runtime.CNIConfigDir)
	}
	if !awaitCertificate(ctx, worker.AgentCert) {
		return nil
	}
	client, err := worker.Client(n.Endpoint, worker.AgentCert)
	if err != nil {
		return err
	}
	return podnet.Network{NodeName: n.NodeName, Pods: n.settings.Pods, CNIConfigDir: runtime.CNIConfigDir}.Run(ctx, client, working)
}

// RemoveNetwork undoes what a stopped agent did to the machine's links and firewall.
func RemoveNetwork(ctx context.Context, cniConfigDir string) error {
	problems := []error{removeKubeProxyRules(ctx), podnet.Remove(cniConfigDir), podnet.RemoveAPIRules(), podnet.RemoveKubeletChains()}
	if settings, err := worker.LoadSettings(); err == nil {
		problems = append(problems, podnet.RemoveForwarderAddress(settings.Network))
	}
	return errors.Join(problems...)
}
