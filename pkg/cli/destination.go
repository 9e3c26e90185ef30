package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

// destination is where a command writes a backup, and how it is encrypted.
type destination struct {
	snapshot.SaveConfig
	passphrase string
}

func (d *destination) declare(set *config.Set) {
	config.Value(set, &d.passphrase, "passphrase-file", "", "encrypt with the passphrase in this `file`, and to no key", snapshot.ReadPassphrase)
	d.Declare(set)
}

// open checks the location before any work is done, and returns what writes the backup there.
func (d *destination) open(cmd *cobra.Command, location string) (func(snapshot.Backup) error, error) {
	toStdout := location == "-"
	if toStdout && term.IsTerminal(int(os.Stdout.Fd())) {
		return nil, errors.New("the standard output is a terminal, which would spoil the backup\nRedirect it to a file, and give docker or kubectl exec no -t")
	}
	store, name, err := snapshot.Locate(location, d.S3)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(location); err == nil && !toStdout && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file\nTo write to a pipe or a device, save to - and redirect that", location)
	}
	recipients, err := d.recipients(cmd)
	if err != nil {
		return nil, err
	}
	if _, toS3 := store.(*snapshot.Bucket); toS3 && len(recipients) == 0 && !d.S3Unencrypted {
		return nil, snapshot.ErrUnencrypted
	}
	return func(backup snapshot.Backup) error {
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
	}, nil
}

func (d *destination) recipients(cmd *cobra.Command) ([]age.Recipient, error) {
	if d.passphrase == "" {
		return d.Recipients, nil
	}
	if cmd.Flags().Changed("snapshot-recipient") {
		return nil, errors.New("age can't encrypt to both a passphrase and a key\nGive --passphrase-file or --snapshot-recipient")
	}
	recipient, err := age.NewScryptRecipient(d.passphrase)
	return []age.Recipient{recipient}, err
}
