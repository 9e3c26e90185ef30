// Package cli defines the commands of the nacelle binary: their flags, their help and their output. The work itself is
// done by the packages under pkg/internal. cmd/nacelle calls Main.
package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/nacelle-k8s/nacelle/pkg/cli/internal/quickstart" // does its work in init
	"github.com/nacelle-k8s/nacelle/pkg/cli/internal/stopsignal"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/termination"
)

// Main runs the command that os.Args names, and returns its exit code. The process must then exit.
func Main() int {
	if code, isChild := runAgentChild(); isChild {
		return code
	}
	// Upstream's packages register global flags, which cobra would otherwise add to every command.
	pflag.CommandLine = pflag.NewFlagSet(os.Args[0], pflag.ContinueOnError)
	if filepath.Base(os.Args[0]) == "kubectl" {
		return runKubectl(os.Args[1:])
	}
	if len(os.Args) > 1 && os.Args[1] == "kubectl" {
		return runKubectl(os.Args[2:])
	}

	ctx, stop := stopsignal.Context()
	defer stop()
	// Suppress upstream's warnings, which say less than a command's own error. Long-running commands turn them back on.
	logging.Hold()
	err := logging.Setup(0)
	if err == nil {
		err = newRoot().ExecuteContext(ctx)
	}
	if err != nil {
		termination.Print(os.Stderr, err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "nacelle",
		Short: "Run a Kubernetes control plane in one process, and join workers to it",
		Long: `Nacelle runs a complete Kubernetes control plane in one process, and joins workers to it with one command.

You can give each setting as a flag, as a NACELLE_* environment variable, or as a key in the --config
file: for example --service-cidr, NACELLE_SERVICE_CIDR or serviceCIDR. A flag overrides a variable,
and a variable overrides the file.`,
		Example: `  # Start a control plane.
  nacelle server --endpoint cp.example.com

  # In another terminal, print the command that joins a worker, and then list the nodes.
  nacelle token create
  nacelle kubectl get nodes`,
		Version:       version.Nacelle(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newServer(), newSidecar(), newRecover(), newImages(), newReport())
	root.AddCommand(newStatus(), newKubeconfig(), newToken(), newRotate(), newKubectl(), newVersion())
	root.AddCommand(nodeCommands()...)
	root.AddCommand(newFleet())
	upgrade := newUpgrade()
	upgrade.AddCommand(newUpgradeCheck(), newUpgradeRehearse())
	root.AddCommand(newSnapshot(), newImport(), newAdopt(), upgrade)
	root.InitDefaultCompletionCmd()
	refuseUnknownSubcommands(root)
	return root
}

// refuseUnknownSubcommands makes a mistyped subcommand a one-line error, in group and all groups below it. By default
// cobra prints five lines at the top level, and at lower levels prints the help and exits with 0.
func refuseUnknownSubcommands(group *cobra.Command) {
	if !group.HasSubCommands() || group.Runnable() {
		return
	}
	group.Args, group.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	group.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("unknown command; did you mean %s?", strings.Join(similar, " or "))
		}
		return fmt.Errorf("unknown command; see `%s --help`", cmd.CommandPath())
	}
	for _, cmd := range group.Commands() {
		refuseUnknownSubcommands(cmd)
	}
}

// withSettings gives cmd the settings that declare adds, and makes it load them from the flags, the environment and the
// config file before it calls run. defaultFile, if it is not empty, is the config file to read without --config.
func withSettings(
	cmd *cobra.Command, defaultFile string, declare func(*config.Set), run func(*cobra.Command, []string) error,
) *cobra.Command {
	cmd.Flags().SortFlags = false
	set := config.NewSet(cmd.Flags())
	declare(set)
	set.WithFile(defaultFile)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := set.Load(); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

// noArgs refuses positional arguments. Unlike cobra.NoArgs it doesn't print the argument, which may be a token.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("`%s` takes only flags; to turn a boolean flag off, write --name=false; see --help", cmd.CommandPath())
	}
	return nil
}
