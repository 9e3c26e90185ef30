package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

func newSnapshot() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save, list, verify and restore backups of a cluster",
		Long: `Save, list, verify and restore backups of a cluster.

A backup is one file that holds etcd's database, the cluster's CAs and keys, and its settings. Anyone who can
read it has every key and Secret of the cluster. It doesn't hold the contents of volumes on the workers.`,
		Example: `  nacelle snapshot save tenant.tar.gz
  nacelle snapshot verify tenant.tar.gz
  nacelle snapshot restore tenant.tar.gz --data-dir /srv/tenant-a`,
	}
	cmd.AddCommand(
		newSnapshotSave(), newSnapshotList(), newSnapshotVerify(), newSnapshotRestore(), newSnapshotRestoreReplica(), newSnapshotKey(),
	)
	cmd.AddCommand(newSnapshotRunCopy(), newSnapshotRehearseTenant(), newSnapshotVerifyTenant())
	return cmd
}

// oneBackupArg requires exactly one positional argument, the location of a backup.
func oneBackupArg(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("`%s` takes one backup: a file, s3://BUCKET/PATH or -; see --help", cmd.CommandPath())
	}
	return nil
}

// explainInterrupt returns err, unless a signal has interrupted the command. Then err is only a side effect, and it
// returns an error that states the outcome instead.
func explainInterrupt(cmd *cobra.Command, err error, outcome string) error {
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("interrupted; " + outcome)
	}
	return err
}

// declareReplicaHost adds --replica-host to a command that only needs to know whether it runs in a tenant's pod.
func declareReplicaHost(set *config.Set, host *cluster.ReplicaHost) {
	config.Value(set, host, "replica-host", "", "stable DNS `name` of the tenant's pod; the chart sets it, so you don't need to",
		cluster.ParseReplicaHost)
}

// backupSource holds the settings of a command that reads a backup: how to reach S3, and how to decrypt.
type backupSource struct {
	keys backup.Keys
	s3   backupconfig.S3Config
}

func (s *backupSource) declareKeys(set *config.Set) {
	config.Value(set, &s.keys.Given, "key-file", "", "decrypt the backup with the age private key in this `file`", backup.ReadKeyFile)
	config.Value(set, &s.keys.Passphrase, "passphrase-file", "",
		"decrypt the backup with the passphrase in this `file`", backup.ReadPassphrase)
}

// open opens the backup at location, and closes it when ctx ends. Besides the keys from the flags, it tries the backup
// key in the identity own, which may be nil.
func (s *backupSource) open(ctx context.Context, location string, own *identity.Identity) (*backup.Reader, error) {
	content, err := backup.Open(ctx, location, s.s3)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = content.Close() })
	s.keys.Own = own
	return backup.NewReader(backup.Cancellable(ctx, content), s.keys)
}

// ownIdentity returns the local server's identity, whether or not the server is running. It looks in the data directory
// first, and then in the run directory, which is where a pod has it.
func (t *target) ownIdentity(ctx context.Context) (*identity.Identity, error) {
	if id, err := t.DataDir.Identity().Load(ctx); err == nil {
		return id, nil
	}
	return backup.ReadIdentity(t.Run())
}

func newSnapshotKey() *cobra.Command {
	var srv target
	return withSettings(&cobra.Command{
		Use:   "key",
		Short: "Print the private key that decrypts this cluster's backups",
		Long: `Print the cluster's backup key, an age private key that is never rotated. Run it on the server's machine or
in its pod.

A tenant's pod encrypts its backups with this key. Keep a copy outside the hosting cluster: if the tenant's
namespace is lost, you need the key to restore. Pass it to verify or restore with --key-file.`,
		Example: "  kubectl exec tenant-0 -c server -- nacelle snapshot key > tenant.key",
		Args:    noArgs,
	}, "", srv.declareLocal, func(cmd *cobra.Command, _ []string) error {
		id, err := srv.ownIdentity(cmd.Context())
		if err != nil {
			return err
		}
		// Check that the identity has a valid backup key.
		if _, err := backup.WithOwnKey(nil, id); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), id.BackupKey)
		return err
	})
}
