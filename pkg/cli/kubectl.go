package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // as stock kubectl
	"k8s.io/client-go/tools/clientcmd"
	componentcli "k8s.io/component-base/cli"
	"k8s.io/component-base/logs"
	kubectl "k8s.io/kubectl/pkg/cmd"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
)

// newKubectl only lists the command: Main runs kubectl itself, which has its own flags, log and signals.
func newKubectl() *cobra.Command {
	return &cobra.Command{
		Use:                "kubectl",
		Short:              "Run kubectl; with no kubeconfig of your own, as the local server's admin",
		DisableFlagParsing: true,
		Run:                func(_ *cobra.Command, args []string) { os.Exit(runKubectl(args)) },
	}
}

func runKubectl(args []string) int {
	os.Args = append([]string{"kubectl"}, args...)
	if path := localAdminKubeconfig(); path != "" {
		_ = os.Setenv(clientcmd.RecommendedConfigPathEnvVar, path) // fails only for an invalid name
	}
	_, _ = logs.GlogSetter(kubectl.GetLogVerbosity(os.Args)) // a bad level is reported with the other flags
	kubectlutil.CheckErr(componentcli.RunNoErrOutput(kubectl.NewDefaultKubectlCommand()))
	return 0
}

// localAdminKubeconfig never overrides the user's own choice of cluster, unless NACELLE_DATA_DIR asks for that.
func localAdminKubeconfig() string {
	chosenDir := os.Getenv(config.Variable("data-dir"))
	_, err := os.Stat(clientcmd.RecommendedHomeFile)
	if os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" || err == nil && chosenDir == "" {
		return ""
	}
	path := cmp.Or(datadir.Dir(os.Getenv(config.Variable("run-dir"))), datadir.Dir(chosenDir), datadir.Default()).AdminKubeconfig()
	if _, err := os.Stat(path); err != nil && chosenDir == "" {
		return ""
	}
	return path
}
