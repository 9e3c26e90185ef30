package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/verify"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/server"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
)

func newSnapshotVerify() *cobra.Command {
	var srv target
	var from backupSource
	var job verify.Job
	var verbosity int
	var scheduled bool
	var url backupconfig.S3URL
	return withSettings(&cobra.Command{
		Use:   "verify FILE|s3://BUCKET/PATH|-",
		Short: "Check that a backup can be restored, by running a copy of it",
		Long: `Check that a backup can be restored. The backup comes from a file, S3, or standard input (-).

The command checks the checksums, starts a temporary control plane on a copy of the data, and reads every
object, which also shows that the Secrets can be decrypted. That control plane runs no controllers, and
connects to no node, webhook or aggregated API. It needs as much memory as a second API server.

With --scheduled in place of a backup, the command verifies the newest scheduled backup of the running server on
this machine, from S3 if the server copies them there. It records the result, which "nacelle status" then shows.`,
		Example: `  nacelle snapshot verify tenant.tar.gz
  nacelle snapshot verify tenant.tar.gz.age --key-file tenant.key
  nacelle snapshot verify --scheduled --config /etc/nacelle/server.yaml`,
	}, "", func(set *config.Set) {
		config.Bool(set, &scheduled, "scheduled", false,
			"verify the server's newest scheduled backup, and record the result in its status")
		backupconfig.DeclareURL(set, &url)
		from.declareKeys(set)
		from.s3.Declare(set)
		declareWorkDir(set, &job)
		srv.declareLocal(set)
		logging.Declare(set, &verbosity)
	}, func(cmd *cobra.Command, args []string) error {
		if scheduled && len(args) > 0 {
			return errors.New("--scheduled chooses the backup itself; leave out one of the two")
		} else if err := oneBackupArg(cmd, args); err != nil && !scheduled {
			return err
		}
		if err := logging.Setup(verbosity); err != nil {
			return err
		}
		completeJob(cmd, &job, srv.Dirs)
		const ifInterrupted = "the backup is not verified"
		if scheduled {
			err := verifyScheduled(cmd, srv, verify.Scheduled{Job: job, Keys: from.keys, URL: url, S3: from.s3})
			return explainInterrupt(cmd, err, ifInterrupted)
		}
		localIdentity, _ := srv.ownIdentity(cmd.Context()) // this machine may have no server
		reader, err := from.open(cmd.Context(), args[0], localIdentity)
		if err != nil {
			return explainInterrupt(cmd, err, ifInterrupted)
		}
		count, err := job.Run(cmd.Context(), reader)
		if err != nil {
			return explainInterrupt(cmd, err, ifInterrupted)
		}
		return printVerified(cmd, verify.Verified{Manifest: reader.Manifest, Count: count})
	})
}

func verifyScheduled(cmd *cobra.Command, srv target, job verify.Scheduled) (err error) {
	job.Keys.Own, err = srv.ownIdentity(cmd.Context())
	if err != nil {
		return err
	}
	return srv.withClient(func(client kubernetes.Interface) error {
		verified, err := job.OnServer(cmd.Context(), client)
		if err != nil {
			return err
		}
		return printVerified(cmd, verified)
	})
}

func printVerified(cmd *cobra.Command, verified verify.Verified) error {
	manifest := verified.Manifest
	_, err := fmt.Fprintf(cmd.OutOrStdout(),
		"The backup is good: cluster %s at %s, Kubernetes %s. Objects read: %d. Secrets among them: %d.\n",
		manifest.IdentityID, manifest.TakenAt.Format(time.RFC3339), manifest.KubernetesVersion, verified.Objects, verified.Secrets)
	return err
}

func declareWorkDir(set *config.Set, job *verify.Job) {
	config.Value(set, &job.WorkDir, "work-dir", "",
		"`directory` for the copy of the data (default: the temporary directory, or the data directory if that is not writable)",
		config.Path)
}

// completeJob chooses where a job puts its copy and reports its progress.
func completeJob(cmd *cobra.Command, job *verify.Job, dirs server.Dirs) {
	if job.WorkDir == "" {
		job.WorkDir = defaultWorkDir(string(dirs.DataDir))
	}
	job.Progress = cmd.ErrOrStderr()
	// If the server keeps its keys out of the data directory, as in a pod, keep the copy's keys out of it too.
	if dirs.Run() != dirs.DataDir.Run() {
		job.KeysDir = string(dirs.Run())
	}
}

// defaultWorkDir returns the temporary directory if it is writable, and otherwise dataDir. The container image has no
// temporary directory.
func defaultWorkDir(dataDir string) string {
	if err := unix.Access(os.TempDir(), unix.W_OK); err != nil {
		return dataDir
	}
	return os.TempDir()
}
