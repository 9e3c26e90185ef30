package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/join"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/selfupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/termination"
)

// runAgentChild runs the kubelet or kube-proxy, if the agent started this process as one of them. It also runs the service
// that installs an upgrade. That handles no signal, because it is made to be killed at any point.
func runAgentChild() (exitCode int, isChild bool) {
	if os.Args[0] != selfupgrade.ServiceName {
		return agent.RunChild()
	}
	err := logging.Setup(0)
	if err == nil {
		err = selfupgrade.Install(context.Background(), agent.Health)
	}
	if err != nil {
		termination.Print(os.Stderr, err)
		return 1, true
	}
	return 0, true
}

// nodeCommands returns the commands that run on a worker.
func nodeCommands() []*cobra.Command {
	return []*cobra.Command{newJoin(), newAgent(), newLeave()}
}

func newLeave() *cobra.Command {
	return &cobra.Command{
		Use:   "leave",
		Short: "Remove this worker from its cluster, and undo nacelle join",
		Long: `Remove this worker from its cluster. Run it as root, on a machine that "nacelle join" joined.

It stops the agent, removes all pods and their logs, and removes the pod network and Nacelle's files.
It keeps the nacelle binary, so that the machine can join again. It also keeps the data of local volumes.
It neither drains the node nor deletes its Node object, so drain it first and delete it afterwards.
If it fails partway, you can run it again.`,
		Example: `  kubectl drain worker-1 --ignore-daemonsets
  sudo nacelle leave   # on worker-1
  kubectl delete node worker-1`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return join.Leave(cmd.Context(), cmd.ErrOrStderr()) },
	}
}

func workerReport(ctx context.Context) bugreport.Report { return agent.BugReport(ctx) }

func upgradeThisWorker(cmd *cobra.Command, _ []string) error {
	return join.Upgrade(cmd.Context(), cmd.ErrOrStderr())
}

func newJoin() *cobra.Command {
	var cfg join.Config
	return withSettings(&cobra.Command{
		Use:   "join ENDPOINT",
		Short: "Join this machine to a cluster as a worker",
		Long: `Join this machine to the cluster at ENDPOINT (HOST or HOST:PORT) as a worker. Run it as root.
"nacelle token create" on the server prints the full command, with the token and the CA's hash.

The machine needs containerd (or CRI-O), runc, iptables and the CNI plugins. The command checks the
machine, verifies the server, and uses the token to get the node's certificate. It then installs the
agent as the systemd unit nacelle-agent, and waits until the node is Ready and Services work on it.

It is safe to run again. That applies new settings, needs no token, and restarts no pod.`,
		Example: `  # Join, and install the agent as a systemd unit.
  nacelle join cp.example.com:6443 --token TOKEN --ca-hash sha256:HASH

  # Join with a label, and run the agent in the foreground, for a machine without systemd.
  nacelle join cp.example.com --token-file token --ca-hash sha256:HASH --node-label rack=a1 --foreground`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("`nacelle join` takes one endpoint, and flags; see --help")
			}
			return nil
		},
	}, "", cfg.Declare, func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			endpoint, err := cluster.ParseEndpoint(args[0])
			if err != nil {
				return err
			}
			cfg.Endpoint = endpoint
		}
		if err := logging.Setup(cfg.Verbosity); err != nil {
			return err
		}
		return join.Join(cmd.Context(), cfg, cmd.ErrOrStderr())
	})
}

func newAgent() *cobra.Command {
	var cfg host.Config
	var hostRoot string
	return withSettings(&cobra.Command{
		Use:   "agent",
		Short: "Run the kubelet, kube-proxy, pod network and tunnel of a worker that has joined",
		Long: `Run the kubelet, kube-proxy, pod network and tunnel of a worker that has joined a cluster.
Pods keep running when the agent stops.

You rarely run this yourself: "nacelle join" installs it as the systemd unit nacelle-agent, and writes
its settings to ` + host.ConfigFile + `, which is the default of --config. On nodes that kubeadm joined,
a DaemonSet runs it with --host-root, and it doesn't run the kubelet.`,
		Example: `  # Run the agent in a terminal with a more detailed log, instead of under systemd.
  sudo systemctl stop nacelle-agent
  sudo nacelle agent --verbosity 2`,
		Args: noArgs,
	}, host.ConfigFile, func(set *config.Set) {
		cfg.Declare(set)
		config.Value(set, &hostRoot, "host-root", "",
			"`directory` where the machine's root file system is mounted; only for the agent's pod on a node that kubeadm joined",
			config.Path)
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
