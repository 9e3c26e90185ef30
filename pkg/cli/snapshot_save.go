package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

type saveCommand struct {
	snapshot.SaveConfig
	server     target
	passphrase string
	host       cluster.ReplicaHost
}

func newSnapshotSave() *cobra.Command {
	var save saveCommand
	return withSettings(&cobra.Command{
		Use:   "save FILE|FOLDER|s3://BUCKET/PATH|-",
		Short: "Back up a running cluster",
		Long: "Write the cluster's data, identity and settings to one file, and print where it is.\n" +
			"The file holds every key of the cluster. In a pod it is encrypted to the tenant's snapshot key, unless it goes to stdout.",
		Example: `  nacelle snapshot save tenant.tar.gz
  nacelle snapshot save s3://backups/tenant/ --s3-endpoint https://s3.example.com --snapshot-recipient age1...
  kubectl exec tenant-0 -c server -- nacelle snapshot save - > tenant.tar.gz`,
		Args: oneBackup,
	}, "", func(set *config.Set) {
		save.server.declareLocal(set)
		config.Value(set, &save.passphrase, "passphrase-file", "", "encrypt with the passphrase in this `file`, and to no key", snapshot.ReadPassphrase)
		save.Declare(set)
		config.Value(set, &save.host, "replica-host", "", "the pod's stable DNS `name`", cluster.ParseReplicaHost)
	}, func(cmd *cobra.Command, args []string) error {
		return interruptible(cmd, save.run(cmd, args[0]), "no backup was written")
	})
}

func (c *saveCommand) run(cmd *cobra.Command, destination string) error {
	toStdout := destination == "-"
	if toStdout && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("the standard output is a terminal, which would spoil the backup\nRedirect it to a file, and give docker or kubectl exec no -t")
	}
	store, name, err := snapshot.Locate(destination, c.S3)
	if err != nil {
		return err
	}
	if info, err := os.Stat(destination); err == nil && !toStdout && !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file\nTo write to a pipe or a device, save to - and redirect that", destination)
	}
	recipients, err := c.recipients(cmd, toStdout)
	if err != nil {
		return err
	}
	if _, toS3 := store.(*snapshot.Bucket); toS3 && len(recipients) == 0 && !c.S3Unencrypted {
		return snapshot.ErrUnencrypted
	}
	if report, err := c.server.status(cmd.Context()); err == nil && len(report.Members) > 1 && !report.InQuorum() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: this replica is cut off from the others, so the backup lacks whatever they have stored since")
	}
	return c.server.use(func(client kubernetes.Interface) error {
		live := snapshot.Live{Data: c.server.DataDir, Run: c.server.Run(), OpenDatabase: snapshot.DatabaseOf(client)}
		return live.Take(cmd.Context(), func(backup snapshot.Backup) error {
			backup.Database = io.TeeReader(backup.Database, snapshot.NewProgress(cmd.ErrOrStderr(), "Saving", backup.DatabaseSize))
			if toStdout {
				return backup.Write(cmd.OutOrStdout(), recipients)
			}
			if name == "" {
				name = backup.Name(snapshot.Manual, len(recipients) > 0)
			}
			content := backup.Stream(recipients)
			defer content.Close()
			if err := store.Put(cmd.Context(), name, content); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), store.Locate(name))
			return err
		})
	})
}

func (c *saveCommand) recipients(cmd *cobra.Command, toStdout bool) ([]age.Recipient, error) {
	if c.passphrase != "" {
		if cmd.Flags().Changed("snapshot-recipient") {
			return nil, errors.New("age can't encrypt to both a passphrase and a key\nGive --passphrase-file or --snapshot-recipient")
		}
		recipient, err := age.NewScryptRecipient(c.passphrase)
		return []age.Recipient{recipient}, err
	}
	if c.host.IsZero() || toStdout {
		return c.Recipients, nil
	}
	id, err := snapshot.ReadIdentity(c.server.Run())
	if err != nil {
		return nil, err
	}
	return snapshot.WithOwnKey(c.Recipients, id)
}
