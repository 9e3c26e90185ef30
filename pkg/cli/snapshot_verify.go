package cli

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/verify"
)

func newSnapshotVerify() *cobra.Command {
	var server target
	var from source
	var verification verify.Verification
	var verbosity int
	return withSettings(&cobra.Command{
		Use:   "verify FILE|s3://BUCKET/PATH|-",
		Short: "Check a backup, by running it and reading every object",
		Long: "Check a backup's checksums, start a throwaway control plane on a copy of it, and read every object, Secrets included.\n" +
			"That control plane runs no controller, and dials no node, webhook or aggregated API.",
		Example: "  nacelle snapshot verify tenant.tar.gz\n  nacelle snapshot verify tenant.tar.gz.age --key-file tenant.key",
		Args:    oneBackup,
	}, "", func(set *config.Set) {
		from.declareKeys(set)
		from.s3.Declare(set)
		config.Value(set, &verification.WorkDir, "work-dir", "", "`directory` for the copy (default: the temporary one, or if that is not writable the data directory)", config.Path)
		server.declareLocal(set)
		logging.Declare(set, &verbosity)
	}, func(cmd *cobra.Command, args []string) error {
		if err := logging.Setup(verbosity); err != nil {
			return err
		}
		if unix.Access(os.TempDir(), unix.W_OK) == nil { // the image has none
			verification.WorkDir = cmp.Or(verification.WorkDir, os.TempDir())
		}
		verification.WorkDir, verification.Progress = cmp.Or(verification.WorkDir, string(server.DataDir)), cmd.ErrOrStderr()
		if server.Run() != server.DataDir.Run() {
			verification.KeysDir = string(server.Run())
		}
		own, _ := server.ownIdentity(cmd.Context()) // there need be no server here
		backup, err := from.open(cmd.Context(), args[0], own)
		var count verify.Count
		if err == nil {
			count, err = verification.Run(cmd.Context(), backup)
		}
		if err != nil {
			return interruptible(cmd, err, "the backup is not verified")
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "The backup is good: cluster %s at %s, Kubernetes %s. Objects read: %d. Secrets among them: %d.\n",
			backup.Manifest.IdentityID, backup.Manifest.TakenAt.Format(time.RFC3339), backup.Manifest.KubernetesVersion, count.Objects, count.Secrets)
		return err
	})
}
