package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

type saveCommand struct {
	destination
	server target
	host   cluster.ReplicaHost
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
		save.declare(set)
		config.Value(set, &save.host, "replica-host", "", "the pod's stable DNS `name`", cluster.ParseReplicaHost)
	}, func(cmd *cobra.Command, args []string) error {
		return interruptible(cmd, save.run(cmd, args[0]), "no backup was written")
	})
}

func (c *saveCommand) run(cmd *cobra.Command, location string) error {
	if !c.host.IsZero() && location != "-" && c.passphrase == "" {
		id, err := snapshot.ReadIdentity(c.server.Run())
		if err == nil {
			c.Recipients, err = snapshot.WithOwnKey(c.Recipients, id)
		}
		if err != nil {
			return err
		}
	}
	save, err := c.open(cmd, location)
	if err != nil {
		return err
	}
	if report, err := c.server.status(cmd.Context()); err == nil && len(report.Members) > 1 && !report.InQuorum() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: this replica is cut off from the others, so the backup lacks whatever they have stored since")
	}
	return c.server.use(func(client kubernetes.Interface) error {
		return snapshot.Live{Data: c.server.DataDir, Run: c.server.Run(), OpenDatabase: snapshot.DatabaseOf(client)}.Take(cmd.Context(), save)
	})
}
