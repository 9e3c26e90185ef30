package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

func newSnapshot() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot", Short: "Back up and restore a cluster, as one file"}
	cmd.AddCommand(newSnapshotSave(), newSnapshotList(), newSnapshotVerify(), newSnapshotRestore(), newSnapshotRestoreReplica(), newSnapshotKey())
	return cmd
}

func oneBackup(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("`%s` takes one backup: a file, s3://BUCKET/PATH or -; see --help", cmd.CommandPath())
	}
	return nil
}

// interruptible replaces whatever error a signal led to.
func interruptible(cmd *cobra.Command, err error, outcome string) error {
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("interrupted; " + outcome)
	}
	return err
}

// source is how a backup is reached and decrypted.
type source struct {
	keys snapshot.Keys
	s3   snapshot.S3Config
}

func (s *source) declareKeys(set *config.Set) {
	config.Value(set, &s.keys.Given, "key-file", "", "decrypt with the private key of age in this `file`", snapshot.ReadKeyFile)
	config.Value(set, &s.keys.Passphrase, "passphrase-file", "", "decrypt with the passphrase in this `file`", snapshot.ReadPassphrase)
}

// open also tries the snapshot key of own, which may be nil. The backup stays open until ctx ends.
func (s *source) open(ctx context.Context, location string, own *identity.Identity) (*snapshot.Reader, error) {
	content, err := snapshot.Open(ctx, location, s.s3)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = content.Close() })
	s.keys.Own = own
	return snapshot.NewReader(snapshot.Cancellable(ctx, content), s.keys)
}

// ownIdentity returns the identity of the server at hand, whether or not it runs.
func (t *target) ownIdentity(ctx context.Context) (*identity.Identity, error) {
	if id, err := t.DataDir.Identity().Load(ctx); err == nil {
		return id, nil
	}
	return snapshot.ReadIdentity(t.Run())
}

func newSnapshotKey() *cobra.Command {
	var server target
	return withSettings(&cobra.Command{
		Use:     "key",
		Short:   "Print the private key that opens this cluster's encrypted backups",
		Example: "  kubectl exec tenant-0 -c server -- nacelle snapshot key > tenant.key",
		Args:    noArgs,
	}, "", server.declareLocal, func(cmd *cobra.Command, _ []string) error {
		id, err := server.ownIdentity(cmd.Context())
		if err == nil {
			_, err = snapshot.WithOwnKey(nil, id)
		}
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), id.SnapshotKey)
		}
		return err
	})
}
