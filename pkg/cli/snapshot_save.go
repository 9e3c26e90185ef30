package cli

import (
	"cmp"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/adminapi"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

// saveCommand holds the settings of `nacelle snapshot save`.
type saveCommand struct {
	backupDestination
	server target
	// replicaHost is set only in a tenant's pod.
	replicaHost cluster.ReplicaHost
}

func newSnapshotSave() *cobra.Command {
	var save saveCommand
	cmd := withSettings(&cobra.Command{
		Use:   "save FILE|FOLDER|s3://BUCKET/PATH|-",
		Short: "Save a backup of a running cluster",
		Long: `Save a backup of a running cluster, and print its location. The backup goes to a file, to S3, or to standard
output (-). For a folder, or an S3 URL that ends in /, the command chooses the file's name.

Run it on the server's machine or in its pod. If the server has --snapshot-allow-remote, the cluster's admin
can also run it from afar, with --kubeconfig.

The backup holds every key of the cluster. It is encrypted if you give --snapshot-recipient or
--passphrase-file. In a pod it is also encrypted to the tenant's backup key (see "nacelle snapshot key"),
unless you use a passphrase or standard output, or save from afar.`,
		Example: `  # Save to a file.
  nacelle snapshot save tenant.tar.gz

  # Save to S3, encrypted to an age public key.
  nacelle snapshot save s3://backups/tenant/ --s3-endpoint https://s3.example.com --snapshot-recipient age1...

  # Save from afar.
  nacelle snapshot save tenant.tar.gz.age --kubeconfig tenant.kubeconfig --snapshot-recipient age1...

  # Copy a backup out of a tenant's pod.
  kubectl exec tenant-0 -c server -- nacelle snapshot save - > tenant.tar.gz`,
		Args: oneBackupArg,
	}, "", func(set *config.Set) {
		save.server.declareLocal(set)
		save.declare(set)
		declareReplicaHost(set, &save.replicaHost)
	}, func(cmd *cobra.Command, args []string) error {
		return explainInterrupt(cmd, save.run(cmd, args[0]), "no backup was written")
	})
	save.server.declareKubeconfigFlag(cmd)
	return cmd
}

func (c *saveCommand) run(cmd *cobra.Command, location string) error {
	if c.server.kubeconfig != "" {
		return c.download(cmd, location)
	}
	inPod := !c.replicaHost.IsZero()
	if inPod && location != "-" && c.passphrase == "" {
		id, err := backup.ReadIdentity(c.server.Run())
		if err != nil {
			return err
		}
		c.Recipients, err = backup.WithOwnKey(c.Recipients, id)
		if err != nil {
			return err
		}
	}
	save, err := c.open(cmd, location)
	if err != nil {
		return err
	}
	return c.server.withClient(func(client kubernetes.Interface) error {
		warnIfCutOff(cmd, client)
		running := backup.RunningServer{Data: c.server.DataDir, Run: c.server.Run(), OpenDatabase: backup.DatabaseDownloader(client)}
		return running.Take(cmd.Context(), save)
	})
}

// download saves a backup that a remote server makes. It is encrypted here, so the server sees no passphrase.
func (c *saveCommand) download(cmd *cobra.Command, location string) error {
	save, err := c.openForFile(cmd, location)
	if err != nil {
		return err
	}
	var saveErr error // kept from withClient, which would blame the server for an S3 service that is unreachable
	err = c.server.withClient(func(client kubernetes.Interface) error {
		warnIfCutOff(cmd, client)
		stream, err := adminapi.OpenBackup(cmd.Context(), client)
		if err != nil {
			return err
		}
		defer stream.Close()
		download, err := backup.NewDownload(stream, cmd.ErrOrStderr())
		if err == nil {
			saveErr = save(download)
		}
		return err
	})
	return cmp.Or(err, saveErr)
}

func warnIfCutOff(cmd *cobra.Command, client kubernetes.Interface) {
	report, err := status.Fetch(cmd.Context(), client)
	if err == nil && len(report.Members) > 1 && !report.InQuorum() {
		cmd.PrintErrln("Warning: this replica is cut off from the others, so the backup lacks whatever they have stored since")
	}
}
