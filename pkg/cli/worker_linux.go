package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/join"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

func runAgentChild() (exitCode int, isChild bool) { return agent.RunChild() }

func workerCommands() []*cobra.Command {
	return []*cobra.Command{newJoin(), newAgent(), {
		Use:   "leave",
		Short: "Undo `nacelle join`, and remove this machine's pods",
		Args:  noArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return join.Leave(cmd.Context(), cmd.ErrOrStderr()) },
	}, {
		Use:   "upgrade",
		Short: "Bring this worker to the control plane's version; pods keep running",
		Args:  noArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return join.Upgrade(cmd.Context(), cmd.ErrOrStderr()) },
	}}
}

func newJoin() *cobra.Command {
	var cfg join.Config
	return withSettings(&cobra.Command{
		Use:   "join ENDPOINT",
		Short: "Make this machine a worker",
		Long:  "Make this machine a worker. It needs containerd, runc, iptables and the CNI plugins.\n`nacelle token create` on the server prints the whole line. It is safe to run again.",
		Example: `  nacelle join cp.example.com:6443 --token TOKEN --ca-hash sha256:HASH
  nacelle join cp.example.com --token-file token --ca-hash sha256:HASH --node-label rack=a1 --foreground`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("`nacelle join` takes one endpoint, and flags; see --help")
			}
			return nil
		},
	}, "", cfg.Declare, func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 1 {
			if cfg.Endpoint, err = cluster.ParseEndpoint(args[0]); err != nil {
				return err
			}
		}
		if err := logging.Setup(cfg.Verbosity); err != nil {
			return err
		}
		return join.Join(cmd.Context(), cfg, cmd.ErrOrStderr())
	})
}

func newAgent() *cobra.Command {
	var cfg worker.Config
	var hostRoot string
	return withSettings(&cobra.Command{
		Use:   "agent",
		Short: "Run a joined worker's services",
		Long:  "Run a joined worker's kubelet, kube-proxy, pod network and tunnel.\n`nacelle join` installs this as a service, and writes its settings to " + worker.ConfigFile + ".",
		Args:  noArgs,
	}, worker.ConfigFile, func(set *config.Set) {
		cfg.Declare(set)
		config.Value(set, &hostRoot, "host-root", "", "in a pod on a node that kubeadm joined, the `directory` of the machine's files", config.Path)
	}, func(cmd *cobra.Command, _ []string) error {
		if err := logging.Setup(cfg.Verbosity); err != nil {
			return err
		}
		if hostRoot != "" {
			return agent.RunInPod(cmd.Context(), cfg, hostRoot)
		}
		return agent.Run(cmd.Context(), cfg)
	})
}
