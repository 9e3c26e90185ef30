package cli

import "github.com/spf13/cobra"

func newUpgrade() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade",
		Short: "Upgrade this worker to the control plane's version of Nacelle",
		Long: `Upgrade this worker to the control plane's version. Run it as root, on a machine that "nacelle join" joined.

It downloads the control plane's binary, verifies it, installs it and restarts the agent. Pods keep running.
If the agent runs in the foreground instead of under systemd, you must restart it yourself.
For a worker with another CPU architecture, the server needs a binary in its --worker-binary-dir.

To upgrade all workers without logging in to them, use "nacelle upgrade nodes".`,
		Example: "  sudo nacelle upgrade",
		Args:    noArgs,
		RunE:    upgradeThisWorker,
	}
	cmd.AddCommand(newUpgradeNodes())
	return cmd
}
