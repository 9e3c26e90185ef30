package agent

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	logsapi "k8s.io/component-base/logs/api/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
)

const (
	kubeletConfigFile = host.StateDir + "/kubelet.yaml"
	kubeletKubeconfig = host.StateDir + "/kubelet.kubeconfig"
	// kubeletServingCert is the serving certificate that the kubelet requests itself, for the node's name and addresses.
	kubeletServingCert = host.PKIDir + "/kubelet-server-current.pem"
	// nameOnlyServingCert is one that the agent requests for the kubelet, for the node's name only. See runKubelet.
	nameOnlyServingCert = host.PKIDir + "/kubelet-server-name.pem"

	kubeletHealthURL  = "http://127.0.0.1:10248/healthz"
	systemdResolvConf = "/run/systemd/resolve/resolv.conf"
)

// runKubelet writes the kubelet's configuration and runs the kubelet, until it exits or ctx ends.
func (n *node) runKubelet(ctx context.Context, ready *lifecycle.Gate) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runtime, err := host.InspectRuntime(ctx, n.CRISocket)
	if err != nil {
		return err
	}
	cfg := n.kubeletConfig(runtime)
	servingCert := kubeletServingCert
	// The cluster signs no node certificate for an address of the API server, so the kubelet's own request is denied on
	// a worker that shares the server's machine. A certificate for the name is enough, as the server checks only that.
	n.usesNameOnlyCert.Store(n.hasReservedAddress(ctx))
	if n.usesNameOnlyCert.Load() {
		servingCert = nameOnlyServingCert
		cfg.ServerTLSBootstrap, cfg.TLSCertFile, cfg.TLSPrivateKeyFile = false, servingCert, servingCert
		go n.runCertificateRenewal(ctx, servingCert, host.CertificateRequest{
			Signer:   certificatesv1.KubeletServingSignerName,
			User:     cluster.NodeUserPrefix + n.NodeName,
			Group:    cluster.NodeGroup,
			DNSNames: []string{n.NodeName},
		})
		if !waitForCertificate(ctx, servingCert) {
			return nil
		}
	}

	if err := n.writeKubeletFiles(cfg); err != nil {
		return err
	}
	return n.kubelet.run(ctx, func(ctx context.Context) error {
		return runChild(ctx, kubeletChild, n.kubeletArgs(), func(ctx context.Context) bool {
			_, err := os.Stat(servingCert)
			return err == nil && probe(ctx, kubeletHealthURL) == nil
		}, func() {
			n.upgrades.ReportAgain()
			ready.Open()
		})
	})
}

// writeKubeletFiles writes the kubelet's configuration file and kubeconfig, and creates its drop-in directory.
func (n *node) writeKubeletFiles(cfg *kubeletv1beta1.KubeletConfiguration) error {
	configYAML, err := yaml.Marshal(cfg)
	if err != nil {
		return err
	}
	kubeconfigYAML, err := kubeconfig.WithFilePaths(n.Endpoint.URL(), host.CAFile, n.nodeCertFile)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(host.KubeletDropInDir, 0o755); err != nil {
		return err
	}
	if err := atomicfile.Write(kubeletConfigFile, configYAML, 0o600); err != nil {
		return err
	}
	return atomicfile.Write(kubeletKubeconfig, kubeconfigYAML, 0o600)
}

// kubeletConfig returns the configuration that the cluster publishes for kubeadm, adapted to this machine.
func (n *node) kubeletConfig(runtime host.Runtime) *kubeletv1beta1.KubeletConfiguration {
	cfg := kubeadm.KubeletConfig(n.settings)
	cfg.Authentication.X509.ClientCAFile = host.CAFile
	cfg.ContainerRuntimeEndpoint = "unix://" + n.CRISocket
	cfg.CgroupDriver = runtime.CgroupDriver
	cfg.RegisterWithTaints = n.Taints
	cfg.FailSwapOn = new(false) // the machine may have swap; pods still get none
	cfg.Logging.Verbosity = logsapi.VerbosityLevel(n.Verbosity)
	setShutdownDefaults(cfg, host.KubeletDropInDir, n.KubeletArgs)
	// Pods can't reach systemd-resolved's stub on loopback, so give them the file that lists its upstream servers.
	hostResolvConf, _ := os.ReadFile("/etc/resolv.conf")
	if strings.Contains(string(hostResolvConf), "127.0.0.53") {
		if _, err := os.Stat(systemdResolvConf); err == nil {
			cfg.ResolverConfig = new(systemdResolvConf)
		}
	}
	return cfg
}

func (n *node) kubeletArgs() []config.Arg {
	ips := make([]string, len(n.ips))
	for i, ip := range n.ips {
		ips[i] = ip.String()
	}
	return append(config.Pairs(
		"config", kubeletConfigFile,
		"config-dir", host.KubeletDropInDir,
		"kubeconfig", kubeletKubeconfig,
		"cert-dir", host.PKIDir,
		"hostname-override", n.NodeName,
		"node-ip", strings.Join(ips, ","),
		"node-labels", n.labels().String(),
	), n.KubeletArgs...)
}

func (n *node) labels() labels.Set {
	set := labels.Set{cluster.JoinedLabel: "true"}
	for _, label := range n.Labels {
		set[label.Name] = label.Value
	}
	return set
}

// labelNode sets the configured labels on a Node that already exists. The kubelet sets them only when it creates the Node.
func (n *node) labelNode(ctx context.Context, done *lifecycle.Gate) error {
	client, err := host.Client(n.Endpoint, n.nodeCertFile)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1apply.Node(n.NodeName).WithLabels(n.labels()))
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Nodes().Patch(ctx, n.NodeName, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	done.Open()
	return nil
}
