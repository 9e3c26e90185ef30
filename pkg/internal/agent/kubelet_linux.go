package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"slices"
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

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/bootstrap"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const (
	kubeletConfigFile = worker.StateDir + "/kubelet.yaml"
	kubeletKubeconfig = worker.StateDir + "/kubelet.kubeconfig"
	// The kubelet gets the first itself, for its name and addresses. The agent gets the second, for the name alone.
	ownServingCert      = worker.PKIDir + "/kubelet-server-current.pem"
	nameOnlyServingCert = worker.PKIDir + "/kubelet-server-name.pem"

	kubeletHealthURL  = "http://127.0.0.1:10248/healthz"
	systemdResolvConf = "/run/systemd/resolve/resolv.conf"
)

func (n *node) runKubelet(ctx context.Context, working *lifecycle.Gate) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runtime, err := worker.InspectRuntime(ctx, n.CRISocket)
	if err != nil {
		return err
	}
	cfg := n.kubeletConfig(runtime)
	servingCert := ownServingCert
	// No node gets a certificate for an address of the API server, so a worker
	// that shares its machine would get none. The name is all that the server checks.
	n.servesNameOnly.Store(slices.ContainsFunc(n.ips, func(ip netip.Addr) bool { return n.settings.Reserves(ctx, ip.String()) }))
	if n.servesNameOnly.Load() {
		servingCert = nameOnlyServingCert
		cfg.ServerTLSBootstrap, cfg.TLSCertFile, cfg.TLSPrivateKeyFile = false, servingCert, servingCert
		go n.keepCertificate(ctx, servingCert, worker.CertificateRequest{
			Signer: certificatesv1.KubeletServingSignerName, User: cluster.NodeUserPrefix + n.NodeName, Group: cluster.NodeGroup, DNSNames: []string{n.NodeName},
		})
		if !awaitCertificate(ctx, servingCert) {
			return nil
		}
	}

	configYAML, configErr := yaml.Marshal(cfg)
	credential, credentialErr := kubeconfig.Referring(n.Endpoint.URL(), worker.CAFile, n.nodeCert)
	if err := errors.Join(configErr, credentialErr); err != nil {
		return err
	}
	if err := errors.Join(
		os.MkdirAll(worker.KubeletDropInDir, 0o755),
		atomicfile.Write(kubeletConfigFile, configYAML, 0o600),
		atomicfile.Write(kubeletKubeconfig, credential, 0o600),
	); err != nil {
		return err
	}
	return n.kubelet.keep(ctx, func(ctx context.Context) error {
		return runChild(ctx, kubeletChild, n.kubeletArgs(), func(ctx context.Context) bool {
			_, err := os.Stat(servingCert)
			return err == nil && probe(ctx, kubeletHealthURL) == nil
		}, working.Open)
	})
}

func (n *node) kubeletConfig(runtime worker.Runtime) *kubeletv1beta1.KubeletConfiguration {
	cfg := bootstrap.KubeletConfig(n.settings)
	cfg.Authentication.X509.ClientCAFile = worker.CAFile
	cfg.ContainerRuntimeEndpoint = "unix://" + n.CRISocket
	cfg.CgroupDriver = runtime.CgroupDriver
	cfg.RegisterWithTaints = n.Taints
	cfg.FailSwapOn = new(false) // pods get no swap; the machine may keep its own
	cfg.Logging.Verbosity = logsapi.VerbosityLevel(n.Verbosity)
	// systemd-resolved's stub listens on loopback, where no pod can reach it.
	if hostResolvConf, _ := os.ReadFile("/etc/resolv.conf"); strings.Contains(string(hostResolvConf), "127.0.0.53") {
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
		"config-dir", worker.KubeletDropInDir,
		"kubeconfig", kubeletKubeconfig,
		"cert-dir", worker.PKIDir,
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

// labelNode covers a Node that already existed: the kubelet sets labels only on one that it creates.
func (n *node) labelNode(ctx context.Context, done *lifecycle.Gate) error {
	client, err := worker.Client(n.Endpoint, n.nodeCert)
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
