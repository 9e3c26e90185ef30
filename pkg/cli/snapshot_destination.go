package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
)

// backupDestination holds the settings of a command that writes a backup: how to reach S3, and how to encrypt.
type backupDestination struct {
	backupconfig.SaveConfig
	passphrase string
}

func (d *backupDestination) declare(set *config.Set) {
	config.Value(set, &d.passphrase, "passphrase-file", "",
		"encrypt the backup with the passphrase in this `file`, instead of with a public key", backup.ReadNewPassphrase)
	d.Declare(set)
}

// open checks location and the encryption settings, so that a mistake is reported before any work is done. It returns
// a function that writes a backup to location.
func (d *backupDestination) open(cmd *cobra.Command, location string) (func(backup.Contents) error, error) {
	write, err := d.openForFile(cmd, location)
	return func(contents backup.Contents) error {
		contents.Database = io.TeeReader(contents.Database, backup.NewProgress(cmd.ErrOrStderr(), "Saving", contents.DatabaseSize))
		return write(contents)
	}, err
}

// backupFile is a backup.Contents or a backup.Download.
type backupFile interface {
	Name(reason backup.Reason, encrypted bool) string
	Write(io.Writer, []age.Recipient) error
	Stream([]age.Recipient) io.ReadCloser
}

// openForFile is like open, for a backup that reports its own progress.
func (d *backupDestination) openForFile(cmd *cobra.Command, location string) (func(backupFile) error, error) {
	toStdout := location == "-"
	if toStdout && term.IsTerminal(int(os.Stdout.Fd())) {
		return nil, errors.New("the standard output is a terminal, which would corrupt the backup\n" +
			"Redirect it to a file, and don't pass -t to docker or kubectl exec")
	}
	store, name, err := backup.Locate(location, d.S3)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(location)
	if err == nil && !toStdout && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file\nTo write to a pipe or a device, save to - and redirect that", location)
	}
	recipients, err := d.recipients(cmd)
	if err != nil {
		return nil, err
	}
	_, toS3 := store.(*backup.Bucket)
	if toS3 && len(recipients) == 0 && !d.S3Unencrypted {
		return nil, backupconfig.ErrUnencrypted
	}
	return func(contents backupFile) error {
		if toStdout {
			return contents.Write(cmd.OutOrStdout(), recipients)
		}
		if name == "" {
			name = contents.Name(backup.Manual, len(recipients) > 0)
		}
		stream := contents.Stream(recipients)
		defer stream.Close()
		if err := store.Put(cmd.Context(), name, stream); err != nil {
			return err
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), store.Locate(name))
		return err
	}, nil
}

// recipients returns what the backup is encrypted to: the passphrase if there is one, and otherwise the public keys.
func (d *backupDestination) recipients(cmd *cobra.Command) ([]age.Recipient, error) {
	if d.passphrase == "" {
		return d.Recipients, nil
	}
	if cmd.Flags().Changed("snapshot-recipient") {
		return nil, errors.New("age can't encrypt to both a passphrase and a key\nGive --passphrase-file or --snapshot-recipient")
	}
	recipient, err := age.NewScryptRecipient(d.passphrase)
	return []age.Recipient{recipient}, err
}
