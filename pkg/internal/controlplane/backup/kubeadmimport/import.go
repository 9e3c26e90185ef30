// Package kubeadmimport builds a Nacelle backup from the etcd snapshot and the keys of a kubeadm cluster. `nacelle import`
// uses it, and restoring the backup completes the migration.
package kubeadmimport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// Import holds the inputs of an import. The files that it names are never changed.
type Import struct {
	// Snapshot is the path of the etcd snapshot, and PKIDir is the path of a copy of /etc/kubernetes/pki.
	Snapshot, PKIDir string
	// EncryptionConfig is the path of kube-apiserver's EncryptionConfiguration. It is empty if the cluster has none.
	EncryptionConfig string
	// Pods sets the pod ranges, for a cluster whose kubeadm configuration has no podSubnet.
	Pods       cluster.Ranges
	AgentImage string
	// WorkDir is the directory for a temporary copy of the database.
	WorkDir  string
	Progress io.Writer
}

// Run checks and converts the cluster, prints warnings to Progress, and then calls save with the backup.
func (im Import) Run(ctx context.Context, save func(backup.Contents) error) error {
	database, err := etcd.OpenExternalSnapshot(im.Snapshot)
	if err != nil {
		return err
	}
	defer database.Close()
	stored, err := newStore(ctx, database, im.EncryptionConfig)
	if err != nil {
		return err
	}
	header, warnings, err := im.header(ctx, stored)
	if err != nil {
		return err
	}
	converted, err := os.CreateTemp(im.WorkDir, "nacelle-import-")
	if err != nil {
		return fmt.Errorf("%w\nName a directory for a copy of the database with --work-dir", err)
	}
	defer converted.Close()
	size, err := database.Convert(converted, header.Identity.ID, stored.rewriter(ctx, header.Identity.EncryptionKeys.Active()))
	if err != nil {
		return err
	}
	if err := stored.removed.err(); err != nil {
		return err
	}
	for _, warning := range slices.Concat(warnings, stored.warnings(), stored.removed.warnings()) {
		fmt.Fprintln(im.Progress, "Warning:", warning)
	}
	fmt.Fprintln(im.Progress, describeVersion(header.Manifest.Versions))
	return save(backup.Contents{Header: header, Database: converted, DatabaseSize: size})
}

// header returns the backup's header, which holds the identity and the settings, and the warnings for the user.
func (im Import) header(ctx context.Context, stored *store) (header backup.Header, warnings []string, err error) {
	configuration, err := readConfiguration(ctx, stored)
	if err != nil {
		return header, nil, err
	}
	nodes, err := readAll[corev1.Node](ctx, stored, "/registry/minions/")
	if err != nil {
		return header, nil, err
	}
	admissionWarnings, err := webhookWarnings(ctx, stored)
	if err != nil {
		return header, nil, err
	}
	now := time.Now()
	header.Identity, err = identity.New(now)
	if err != nil {
		return header, nil, err
	}
	converted, settingsErr := convert(configuration, nodes, im.Pods)
	keysErr := pkiDir(im.PKIDir).addKeys(ctx, header.Identity, stored, now)
	header.Identity.Initialized, header.Identity.Imported = true, &converted.imported
	header.Manifest = backup.Manifest{TakenAt: now, Versions: converted.versions}
	header.Settings = converted.settings
	header.Settings.AgentImage = im.AgentImage
	return header, append(converted.warnings, admissionWarnings...), errors.Join(settingsErr, keysErr)
}
