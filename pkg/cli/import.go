package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/nacelle-k8s/nacelle/pkg/internal/addons"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/takeover"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{Use: "import", Short: "Take over another control plane"}
	cmd.AddCommand(newImportKubeadm())
	return cmd
}

func newImportKubeadm() *cobra.Command {
	var from takeover.Kubeadm
	var to destination
	return withSettings(&cobra.Command{
		Use:   "kubeadm FILE|FOLDER|s3://BUCKET/PATH|-",
		Short: "Make a backup of a control plane that kubeadm set up",
		Long: "Make a Nacelle backup from an etcd snapshot and kubeadm's keys, which are only read. Restore it anywhere and point\n" +
			"the cluster's endpoint there: kubeconfigs, tokens and running workers carry on.",
		Example: "  nacelle import kubeadm cluster.tar.gz --etcd-snapshot etcd.snapshot --agent-image registry.example.com/nacelle:v1",
		Args:    oneBackup,
	}, "", func(set *config.Set) {
		config.Value(set, &from.Snapshot, "etcd-snapshot", "", "`file` that etcdctl snapshot save wrote (required)", config.Path)
		config.Value(set, &from.PKIDir, "pki-dir", "/etc/kubernetes/pki", "`directory` of kubeadm's CAs and keys", config.Path)
		config.Value(set, &from.EncryptionConfig, "encryption-config", "", "kube-apiserver's EncryptionConfiguration `file`, if it has one", config.Path)
		config.Value(set, &from.AgentImage, "agent-image", "", "Nacelle's `image`, for the agent on the cluster's nodes (required)", addons.ParseImage)
		config.List(set, (*[]netip.Prefix)(&from.Pods), "pod-cidr", "`ranges` of pod addresses, if kubeadm was given none", cluster.ParseRange)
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
		if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() { // it might be one of the inputs
			problems = append(problems, fmt.Errorf("%s exists; name a new file", args[0]))
		}
		save, err := to.open(cmd, args[0])
		if err := errors.Join(append(problems, err)...); err != nil {
			return err
		}
		from.Progress = cmd.ErrOrStderr()
		return interruptible(cmd, from.Take(cmd.Context(), save), "no backup was written")
	})
}
