package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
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
	if err := adoptCA(kubelet.CAData); err != nil {
		return err
	}
	return (&agent{Config: cfg, nodeCert: kubelet.CertFile}).run(ctx)
}

// adoptCA also forgets the state of another cluster, which `kubeadm reset` knows nothing of.
func adoptCA(bundle []byte) error {
	if old, err := os.ReadFile(worker.CAFile); err == nil && string(old) != string(bundle) {
		if err := os.RemoveAll(worker.StateDir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(worker.PKIDir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(worker.CAFile, bundle, 0o644)
}
