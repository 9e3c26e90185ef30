package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

func newStatus() *cobra.Command {
	var server target
	var format output
	return withSettings(&cobra.Command{
		Use:     "status",
		Short:   "Show a control plane's health; exit 0 only when it is healthy",
		Example: "  nacelle status\n  nacelle status --kubeconfig tenant.kubeconfig -o json",
		Args:    noArgs,
	}, "", func(set *config.Set) {
		server.declare(set)
		format.declare(set)
	}, func(cmd *cobra.Command, _ []string) error {
		return server.use(func(client kubernetes.Interface) error {
			report, err := status.Fetch(cmd.Context(), client)
			if err != nil {
				return err
			}
			if err := printResult(cmd, format, report, report.Text(time.Now())); err != nil {
				return err
			}
			for _, component := range report.Components {
				if !component.Healthy {
					return fmt.Errorf("%s is unhealthy: %s", component.Name, component.Reason)
				}
			}
			return nil
		})
	})
}
