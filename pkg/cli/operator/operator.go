// Package operator is the nacelle-operator command line. It is apart from package cli, which must not link controller-runtime.
package operator

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // an External cluster may have a public CA, and the image has no file of them

	"github.com/nacelle-k8s/nacelle/pkg/cli/internal/stopsignal"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// Main runs the operator, and returns its exit code.
func Main() int {
	// Upstream's packages register global flags, which cobra would offer as ours.
	pflag.CommandLine = pflag.NewFlagSet(os.Args[0], pflag.ContinueOnError)
	ctx, stop := stopsignal.Context()
	defer stop()

	cmd := &cobra.Command{
		Use:   "nacelle-operator",
		Short: "Run control planes from NacelleControlPlane objects",
		Long: `Run control planes from NacelleControlPlane objects, with Cluster API or without it.

Each setting is a flag, a NACELLE_* variable and a key in the --config file, in that order of precedence.`,
		Version: version.Nacelle(), Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
	}
	cmd.Flags().SortFlags = false
	var settings operator.Config
	set := config.NewSet(cmd.Flags())
	settings.Declare(set)
	set.WithFile("")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := set.Load(); err != nil {
			return err
		}
		return operator.Run(ctx, &settings)
	}
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "nacelle-operator:", err)
		return 1
	}
	return 0
}
