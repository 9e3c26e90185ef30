//go:build !linux

package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func runAgentChild() (exitCode int, isChild bool) { return 0, false }

func workerCommands() (commands []*cobra.Command) {
	for _, name := range []string{"join", "agent", "leave", "upgrade"} {
		commands = append(commands, &cobra.Command{
			Use:                name,
			Short:              "For workers; needs Linux",
			DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error {
				return fmt.Errorf("`nacelle %s` needs Linux; run it on the machine that is to be a worker", name)
			},
		})
	}
	return commands
}
