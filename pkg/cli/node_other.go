//go:build !linux

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
)

func runAgentChild() (exitCode int, isChild bool) { return 0, false }

// nodeCommands returns a placeholder for each command that runs on a worker. A placeholder only says that it needs Linux.
func nodeCommands() (commands []*cobra.Command) {
	for _, name := range []string{"join", "agent", "leave"} {
		commands = append(commands, &cobra.Command{
			Use:                name,
			Short:              "Not available on this system: workers need Linux",
			DisableFlagParsing: true,
			RunE:               needsLinux,
		})
	}
	return commands
}

func workerReport(context.Context) bugreport.Report { return bugreport.Report{} }

func upgradeThisWorker(cmd *cobra.Command, args []string) error { return needsLinux(cmd, args) }

func needsLinux(cmd *cobra.Command, _ []string) error {
	return fmt.Errorf("`%s` needs Linux; run it on the worker machine", cmd.CommandPath())
}
