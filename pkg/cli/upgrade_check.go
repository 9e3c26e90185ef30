package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

func newUpgradeCheck() *cobra.Command {
	var srv target
	var format outputFormat
	var ignored []string
	var callWindow time.Duration
	return withSettings(&cobra.Command{
		Use:   "check",
		Short: "Show what would break if the control plane served the next minor version of Kubernetes",
		Long: `Show what would break if the control plane served the next minor version of Kubernetes: removed APIs that clients
call, upstream flags and feature gates that would be refused, stored objects that are not migrated, kubelets that
would be too old, container runtimes that the next kubelet doesn't support, and a lack of room for the backup.

Run it before you raise --kubernetes-version. You can also run it before you replace the server's binary, best with
the new nacelle. It then lists what it can't know yet. It exits with 0 only if no finding blocks the upgrade.`,
		Example: `  # Check the server on this machine.
  nacelle upgrade check

  # Check a remote server, accept one finding, and print JSON.
  nacelle upgrade check --kubeconfig tenant.kubeconfig --ignore runtime/worker-1 -o json`,
		Args: noArgs,
	}, "", func(set *config.Set) {
		srv.declare(set)
		format.declare(set)
		declareIgnored(set, &ignored, &callWindow)
	}, func(cmd *cobra.Command, _ []string) error {
		return srv.withClient(func(client kubernetes.Interface) error {
			report, err := upgradecheck.Fetch(cmd.Context(), client)
			if err != nil {
				return err
			}
			report.JudgeFlags()
			report.Ignore(ignored, callWindow, time.Now())
			if err := printResult(cmd, format, report, report.Text()); err != nil {
				return err
			}
			if blocking := report.Blocking(); len(blocking) > 0 {
				return fmt.Errorf("the upgrade to Kubernetes %s is blocked by %d of %d findings\nFix them, or accept them with --ignore",
					report.Next, len(blocking), len(report.Findings))
			}
			return nil
		})
	})
}

// declareIgnored adds the settings that say which findings don't block an upgrade.
func declareIgnored(set *config.Set, ignored *[]string, callWindow *time.Duration) {
	config.List(set, ignored, "ignore",
		"accept the finding with this `ID`, or all of one kind: api, kubelet, runtime or stored", upgradecheck.ParseIgnored)
	config.Value(set, callWindow, "api-call-window", upgradecheck.DefaultCallWindow,
		"an API counts as in use for this `duration` after its last call", upgradecheck.ParseCallWindow)
}
