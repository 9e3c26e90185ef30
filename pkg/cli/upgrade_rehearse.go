package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/verify"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// runCopyCommand is the hidden command below `nacelle snapshot` that runs a rehearsal's copy.
const runCopyCommand = "run-copy"

// declareRehearsal adds the settings of a rehearsal, which include all of the server's.
func declareRehearsal(set *config.Set, rehearsal *verify.Rehearsal) {
	config.Value(set, &rehearsal.To, "to", "",
		"minor `version` of Kubernetes to serve in the end (default: the one after the backup's, if this binary has it)",
		cluster.ParseServedMinor)
	declareIgnored(set, &rehearsal.Ignored, &rehearsal.CallWindow)
	declareWorkDir(set, &rehearsal.Job)
	rehearsal.Server.Declare(set)
}

// completeRehearsal fills in what follows from the settings.
func completeRehearsal(cmd *cobra.Command, rehearsal *verify.Rehearsal) {
	rehearsal.Server.OmitRepeatedArgs()
	completeJob(cmd, &rehearsal.Job, rehearsal.Server.Dirs)
	rehearsal.StepCommand = []string{"snapshot", runCopyCommand}
}

func newUpgradeRehearse() *cobra.Command {
	var rehearsal verify.Rehearsal
	var from backupSource
	var format outputFormat
	return withSettings(&cobra.Command{
		Use:   "rehearse FILE|s3://BUCKET/PATH|-",
		Short: "Try an upgrade to this binary on a copy of a cluster",
		Long: `Try an upgrade to this binary on a copy of a cluster. The copy is made from a backup, which comes from a file,
S3, or standard input (-). Give the command the same settings as the server, for example with --config.

The copy starts twice, as in an upgrade: serving the backup's version of Kubernetes, and then the next. Each time it
must accept the settings, get ready, and read every object. Between the two, "nacelle upgrade check" runs on it.

The copy can open no network connection, keeps no audit log, and runs no controllers or admission webhooks. It needs
Linux, and as much memory as a second API server. The command exits with 0 only if the rehearsal passes.`,
		Example: `  # With the new binary, on the server's machine.
  nacelle snapshot save - | ./nacelle-new upgrade rehearse - --config /etc/nacelle/server.yaml

  # Rehearse with one upstream flag, and accept the findings about kubelets.
  nacelle upgrade rehearse tenant.tar.gz --apiserver-arg event-ttl=2h --ignore kubelet`,
		Args: oneBackupArg,
	}, "", func(set *config.Set) {
		format.declare(set)
		from.declareKeys(set)
		declareRehearsal(set, &rehearsal)
	}, func(cmd *cobra.Command, args []string) error {
		const ifInterrupted = "the upgrade is not rehearsed"
		completeRehearsal(cmd, &rehearsal)
		from.s3 = rehearsal.Server.Backups.S3
		localIdentity, _ := (&target{Dirs: rehearsal.Server.Dirs}).ownIdentity(cmd.Context()) // this machine may have no server
		reader, err := from.open(cmd.Context(), args[0], localIdentity)
		if err != nil {
			return explainInterrupt(cmd, err, ifInterrupted)
		}
		if next := reader.Manifest.Minor() + 1; rehearsal.To == 0 && next <= cluster.EmbeddedMinor {
			rehearsal.To = next
		}
		outcome, err := rehearsal.OnBackup(cmd.Context(), reader)
		if err != nil {
			return explainInterrupt(cmd, err, ifInterrupted)
		}
		if err := printResult(cmd, format, outcome, outcome.Text()); err != nil || outcome.Passed {
			return err
		}
		return errors.New(outcome.Problem)
	})
}

// newSnapshotRunCopy returns the hidden command that a rehearsal runs as its child process.
func newSnapshotRunCopy() *cobra.Command {
	return &cobra.Command{
		Use:     runCopyCommand,
		Short:   "Run the copy of a rehearsal",
		Long:    `Run the copy of a rehearsal once, as standard input says. "nacelle upgrade rehearse" runs this in a sandbox.`,
		Example: "  nacelle upgrade rehearse tenant.tar.gz",
		Hidden:  true,
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			followMemoryLimit()
			return verify.RunStep(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
}
