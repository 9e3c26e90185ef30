package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
)

func newServer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run a control plane",
		Long: "Run etcd, the API server, the scheduler and the controllers in this process.\n" +
			"The first start creates the cluster and writes DATA_DIR/admin.kubeconfig.",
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
		logging.Hold() // upstream already logs warnings while its options are checked
		err := set.Load()
		cfg.Given = set.Given()
		cfg.OmitRepeatedArgs()
		if err != nil {
			return errors.Join(err, cfg.Check())
		}
		if err := logging.Setup(cfg.Verbosity); err != nil {
			return err
		}
		followMemoryLimit()
		err = server.Run(cmd.Context(), cfg)
		if restart, ok := errors.AsType[*server.RestartError](err); ok {
			return restartProcess(cmd.Context(), restart)
		}
		return err
	}
	return cmd
}

// restartProcess replaces this process with a new one that has the same PID, arguments and environment. Exiting would
// restart the container too, but the kubelet would count that as a crash, and might wait before it starts the next one.
// A SIGTERM in the milliseconds of the exec itself is lost, and the pod then ends at its grace period's SIGKILL.
// It returns only if the restart fails, or if the server has been asked to stop in the meantime.
func restartProcess(ctx context.Context, restart *server.RestartError) error {
	if ctx.Err() != nil {
		logging.Log().Info("Stopped")
		return nil //nolint:nilerr // the request to stop replaces the restart
	}
	logging.Log().Info("Restarting", "reason", restart.Reason)
	err := syscall.Exec("/proc/self/exe", os.Args, os.Environ())
	return fmt.Errorf("%w, but it can't restart itself: %w", restart, err)
}

// followMemoryLimit makes the garbage collector work harder before the container's memory limit is reached.
// GOMEMLIMIT overrides it.
func followMemoryLimit() {
	if _, err := memlimit.Set(memlimit.WithRatio(0.9)); err != nil {
		logging.Log().V(1).Info("Found no memory limit to follow", "err", err)
	}
}
