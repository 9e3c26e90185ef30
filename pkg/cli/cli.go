// Package cli is the nacelle command line.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/nacelle-k8s/nacelle/pkg/cli/internal/quickstart" // acts in init
	"github.com/nacelle-k8s/nacelle/pkg/cli/internal/stopsignal"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// Main runs the command that os.Args names, and returns its exit code. The process must then exit.
func Main() int {
	if code, isChild := runAgentChild(); isChild {
		return code
	}
	// Upstream's packages register global flags, which cobra would offer as ours.
	pflag.CommandLine = pflag.NewFlagSet(os.Args[0], pflag.ContinueOnError)
	if filepath.Base(os.Args[0]) == "kubectl" {
		return runKubectl(os.Args[1:])
	}
	if len(os.Args) > 1 && os.Args[1] == "kubectl" {
		return runKubectl(os.Args[2:])
	}

	ctx, stop := stopsignal.Context()
	defer stop()
	logging.Hold() // a command's own error says more than upstream's warnings; the long-running ones resume them
	err := errors.Join(logging.Setup(0), newRoot().ExecuteContext(ctx))
	if err != nil {
		fmt.Fprintln(os.Stderr, "nacelle:", err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "nacelle",
		Short: "A whole Kubernetes control plane in one process",
		Long: `Nacelle runs a whole Kubernetes control plane in one process, and joins workers to it with one line.

Each setting is a flag, a NACELLE_* variable and a key in the --config file, in that order of
precedence: --service-cidr, NACELLE_SERVICE_CIDR and serviceCIDR.`,
		Version:       version.Nacelle(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newServer(), newSidecar(), newRecover(), newStatus(), newKubeconfig(), newToken(), newRotate(), newKubectl(), newVersion())
	root.AddCommand(workerCommands()...)
	root.AddCommand(newSnapshot(), newImport(), newAdopt())
	root.InitDefaultCompletionCmd()
	refuseUnknownSubcommands(root)
	return root
}

// refuseUnknownSubcommands replaces cobra's answers to a typing mistake: five
// lines at the top level, and below it the help with exit code 0.
func refuseUnknownSubcommands(group *cobra.Command) {
	if !group.HasSubCommands() {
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

// withSettings has cmd load its settings, which declare names, before it calls run.
func withSettings(cmd *cobra.Command, defaultFile string, declare func(*config.Set), run func(*cobra.Command, []string) error) *cobra.Command {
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

// noArgs doesn't repeat a stray argument, which may be a token.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("`%s` takes only flags, and a switch is turned off as --name=false; see --help", cmd.CommandPath())
	}
	return nil
}
