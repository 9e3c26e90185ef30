package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup/kubeadmimport"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import",
		Short:   "Convert another kind of control plane into a Nacelle backup",
		Long:    "Convert another kind of control plane into a Nacelle backup. Restoring that backup moves the cluster to Nacelle.",
		Example: "  nacelle import kubeadm cluster.tar.gz --etcd-snapshot etcd.snapshot --agent-image registry.example.com/nacelle:v1",
	}
	cmd.AddCommand(newImportKubeadm())
	return cmd
}

func newImportKubeadm() *cobra.Command {
	var from kubeadmimport.Import
	var to backupDestination
	return withSettings(&cobra.Command{
		Use:   "kubeadm FILE|FOLDER|s3://BUCKET/PATH|-",
		Short: "Convert a control plane that kubeadm set up into a Nacelle backup",
		Long: `Create a Nacelle backup from an etcd snapshot and kubeadm's CAs and keys. The inputs are only read.
The backup goes to a new file, a folder, S3, or standard output (-), and holds every key of the cluster.

Restore the backup anywhere, and point the cluster's endpoint at the new server. Existing kubeconfigs,
tokens and running workers keep working. Stop the API servers before you take the etcd snapshot,
because later writes are lost.

The cluster may run this binary's minor version of Kubernetes, or one of the three before it. It keeps
its version until you raise it. Only a cluster that is one version behind rises by itself, if its kubelets allow.`,
		Example: `  # On one of kubeadm's control plane machines, after "etcdctl snapshot save etcd.snapshot":
  nacelle import kubeadm cluster.tar.gz --etcd-snapshot etcd.snapshot --agent-image registry.example.com/nacelle:v1`,
		Args: oneBackupArg,
	}, "", func(set *config.Set) {
		config.Value(set, &from.Snapshot, "etcd-snapshot", "", "`file` that etcdctl snapshot save wrote (required)", config.Path)
		config.Value(set, &from.PKIDir, "pki-dir", "/etc/kubernetes/pki", "`directory` of kubeadm's CAs and keys", config.Path)
		config.Value(set, &from.EncryptionConfig, "encryption-config", "",
			"kube-apiserver's EncryptionConfiguration `file`, if the cluster encrypts data at rest", config.Path)
		config.Value(set, &from.AgentImage, "agent-image", "",
			"Nacelle's container `image`, from which the cluster's nodes will run the agent (required)", cluster.ParseImage)
		config.List(set, (*[]netip.Prefix)(&from.Pods), "pod-cidr",
			"`ranges` of pod addresses; needed only if kubeadm's configuration has no podSubnet", cluster.ParseRange)
		config.Value(set, &from.WorkDir, "work-dir", os.TempDir(), "`directory` with room for a copy of the database", config.Path)
		to.declare(set)
	}, func(cmd *cobra.Command, args []string) error {
		var problems []error
		if from.Snapshot == "" {
			problems = append(problems, errors.New("--etcd-snapshot is missing; name the file that `etcdctl snapshot save` wrote"))
		}
		if from.AgentImage == "" {
			problems = append(problems, errors.New("--agent-image is missing; without the agent, pods can't reach the API"))
		}
		// Never overwrite a file, as it might be one of the inputs.
		info, err := os.Stat(args[0])
		if err == nil && info.Mode().IsRegular() {
			problems = append(problems, fmt.Errorf("%s exists; name a new file", args[0]))
		}
		save, err := to.open(cmd, args[0])
		if err != nil {
			problems = append(problems, err)
		}
		if len(problems) > 0 {
			return errors.Join(problems...)
		}
		from.Progress = cmd.ErrOrStderr()
		return explainInterrupt(cmd, from.Run(cmd.Context(), save), "no backup was written")
	})
}
