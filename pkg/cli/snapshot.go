package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newSnapshot() *cobra.Command {
	cmd := &cobra.Command{Use: "snapshot", Short: "Back up and restore a cluster, as one file"}
	cmd.AddCommand(newSnapshotSave())
	return cmd
}

func oneBackup(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("`%s` takes one backup: a file, s3://BUCKET/PATH or -; see --help", cmd.CommandPath())
	}
	return nil
}
