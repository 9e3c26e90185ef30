package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

func newSnapshotList() *cobra.Command {
	var server target
	var s3 snapshot.S3Config
	var scheduleURL snapshot.S3URL
	var format output
	return withSettings(&cobra.Command{
		Use:     "list [FOLDER|s3://BUCKET/PREFIX]",
		Short:   "List backups: the server's own, or those in one place",
		Example: "  nacelle snapshot list\n  nacelle snapshot list s3://backups/tenant --s3-endpoint https://s3.example.com -o json",
		Args:    cobra.MaximumNArgs(1),
	}, "", func(set *config.Set) {
		server.declareLocal(set)
		snapshot.DeclareURL(set, &scheduleURL)
		s3.Declare(set)
		format.declare(set)
	}, func(cmd *cobra.Command, args []string) error {
		var stores []snapshot.Store
		if len(args) == 0 {
			if _, err := os.Stat(string(server.DataDir)); err != nil {
				return fmt.Errorf("%w\nName the server's directory with --data-dir, or give the place to list", err)
			}
			stores = append(stores, snapshot.Folder(server.DataDir.Snapshots()))
			if scheduleURL.Bucket != "" {
				args = append(args, scheduleURL.String())
			}
		}
		for _, place := range args {
			store, err := snapshot.LocateFolder(place, s3)
			if err != nil {
				return err
			}
			stores = append(stores, store)
		}

		all := []snapshot.Entry{}
		var problems []error
		for _, store := range stores {
			entries, err := store.List(cmd.Context())
			all, problems = append(all, entries...), append(problems, err)
		}
		err := errors.Join(problems...)
		if err != nil && len(all) == 0 {
			return err
		}
		return errors.Join(printResult(cmd, format, all, snapshotTable(all)), err)
	})
}

func snapshotTable(entries []snapshot.Entry) string {
	var text bytes.Buffer
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "TIME\tSIZE\tLOCATION")
	for _, entry := range entries {
		fmt.Fprintf(table, "%s\t%s\t%s\n", entry.Time.Format(time.RFC3339), snapshot.Bytes(entry.SizeBytes), entry.Location)
	}
	_ = table.Flush() // a buffer takes every write
	return text.String()
}
