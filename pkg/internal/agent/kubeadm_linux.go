package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// RunInPod serves a node that kubeadm joined, from a privileged pod that has the
// machine's files at hostRoot. It moves into them: its own image has no
// iptables, and only the machine's is sure to fit the machine's other rules.
func RunInPod(ctx context.Context, cfg worker.Config, hostRoot string) error {
	if err := errors.Join(syscall.Chroot(hostRoot), os.Chdir("/")); err != nil {
		return fmt.Errorf("entering --host-root %s: %w", hostRoot, err)
	}
	if err := os.Setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"); err != nil {
		return err
	}
	kubelet, err := clientcmd.BuildConfigFromFlags("", worker.KubeadmKubeconfig)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig that kubeadm gave the kubelet: %w", err)
	}
	if kubelet.CertFile == "" || kubelet.CertFile != kubelet.KeyFile {
		return fmt.Errorf("%s doesn't point at a certificate that the kubelet rotates; join again with `kubeadm join`", worker.KubeadmKubeconfig)
	}
	if err := rest.LoadTLSFiles(kubelet); err != nil {
		return err
	}
	if cfg.Endpoint, err = cluster.ParseEndpoint(kubelet.Host); err != nil {
		return err
	}
	if err := cfg.Complete(); err != nil {
		return err
	}
	if err := takeCAsFromKubeadm(kubelet.CAData); err != nil {
		return err
	}
	return (&agent{Config: cfg, nodeCert: kubelet.CertFile}).run(ctx)
}

// takeCAsFromKubeadm also forgets the state of another cluster, which `kubeadm reset` knows nothing of.
func takeCAsFromKubeadm(bundle []byte) error {
	cas, err := pki.ParseCerts(bundle)
	if err != nil {
		return fmt.Errorf("reading the CAs in %s: %w", worker.KubeadmKubeconfig, err)
	}
	if known, err := worker.KnownCAs(); err == nil && !slices.ContainsFunc(pki.Pins(cas), func(pin string) bool { return slices.Contains(known, pin) }) {
		if err := os.RemoveAll(worker.StateDir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(worker.PKIDir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(worker.CAFile, bundle, 0o644)
}

// giveCAsToKubeadm changes both places where kubeadm put the cluster's CAs for the kubelet.
// The kubeconfig goes last, as a restarted agent takes that for the node's state.
func giveCAsToKubeadm(bundle []byte) error {
	config, err := clientcmd.LoadFromFile(worker.KubeadmKubeconfig)
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		cluster.CertificateAuthority, cluster.CertificateAuthorityData = "", bundle
	}
	data, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(worker.KubeadmCAFile, bundle, 0o644); err != nil {
		return err
	}
	return atomicfile.Write(worker.KubeadmKubeconfig, data, 0o600)
}
