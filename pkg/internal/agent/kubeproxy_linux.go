package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/kubeconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const (
	// Its presence also records that kube-proxy's rules on this machine are ours.
	kubeProxyKubeconfig = worker.StateDir + "/kube-proxy.kubeconfig"
	kubeProxyHealthURL  = "http://127.0.0.1:10256/livez"
)

func (n *node) runKubeProxy(ctx context.Context, working *lifecycle.Gate) error {
	if !n.settings.KubeProxy {
		if err := removeKubeProxyRules(ctx); err != nil {
			return err
		}
		working.Open()
		return nil
	}
	credential, err := kubeconfig.Referring(n.Endpoint.URL(), worker.CAFile, worker.AgentCert)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(kubeProxyKubeconfig, credential, 0o600); err != nil {
		return err
	}
	if !awaitCertificate(ctx, worker.AgentCert) {
		return nil
	}
	return n.kubeProxy.keep(ctx, func(ctx context.Context) error {
		return runChild(ctx, kubeProxyChild, n.kubeProxyArgs(), func(ctx context.Context) bool {
			return probe(ctx, kubeProxyHealthURL) == nil
		}, working.Open)
	})
}

func (n *node) kubeProxyArgs() []config.Arg {
	args := config.Pairs(
		"kubeconfig", kubeProxyKubeconfig,
		"hostname-override", n.NodeName,
		"cluster-cidr", n.settings.Pods.String(),
		"proxy-mode", "iptables",
		"v", strconv.Itoa(n.Verbosity),
	)
	if !ownsConntrackTable() {
		args = append(args, config.Arg{Name: "conntrack-max-per-core", Value: "0"})
	}
	return append(args, n.KubeProxyArgs...)
}

// ownsConntrackTable is false for a worker that is itself a container: the
// table's size is the real machine's, and kube-proxy would die trying to set it.
func ownsConntrackTable() bool {
	const limit = "/proc/sys/net/netfilter/nf_conntrack_max"
	info, err := os.Stat(limit)
	return err != nil || info.Mode().Perm()&0o200 != 0 && unix.Access(limit, unix.W_OK) == nil
}

// removeKubeProxyRules spares those of a kube-proxy that the user runs.
func removeKubeProxyRules(ctx context.Context) error {
	if _, err := os.Stat(kubeProxyKubeconfig); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	cleanup, err := childCommand(ctx, kubeProxyChild, config.Pairs("cleanup", "true"))
	if err != nil {
		return err
	}
	if output, err := cleanup.CombinedOutput(); err != nil {
		return fmt.Errorf("removing kube-proxy's rules: %w: %s", err, output)
	}
	return os.Remove(kubeProxyKubeconfig)
}
