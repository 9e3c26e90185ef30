package cli

import (
	"errors"
	"os"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/server"
)

func newServer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run a control plane",
		Long:  "Run etcd, the API server, the scheduler and the controllers in this process.\nThe first start makes the cluster and writes DATA_DIR/admin.kubeconfig.",
		Example: `  nacelle server
  nacelle server --endpoint cp.example.com --data-dir /srv/tenant-a
  nacelle server --apiserver-arg oidc-issuer-url=https://id.example.com --apiserver-arg oidc-client-id=kubernetes`,
		Args: noArgs,
	}
	var cfg server.Config
	cmd.Flags().SortFlags = false
	set := config.NewSet(cmd.Flags())
	cfg.Declare(set)
	set.WithFile("")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		logging.Hold() // upstream also complains while its options are checked
		if err := set.Load(); err != nil {
			return errors.Join(err, cfg.Check())
		}
		if err := logging.Setup(cfg.Verbosity); err != nil {
			return err
		}
		followMemoryLimit()
		err := server.Run(cmd.Context(), cfg)
		if errors.Is(err, server.ErrStartAnew) && cmd.Context().Err() == nil {
			// The kubelet would restart the container too, but perhaps only after a while.
			err = errors.Join(err, syscall.Exec("/proc/self/exe", os.Args, os.Environ()))
		}
		return err
	}
	return cmd
}

// followMemoryLimit has the garbage collector work harder before the container's limit is reached. GOMEMLIMIT overrides it.
func followMemoryLimit() {
	if _, err := memlimit.Set(memlimit.WithRatio(0.9)); err != nil {
		logging.Log().V(1).Info("Found no memory limit to follow", "err", err)
	}
}
