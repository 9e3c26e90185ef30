// Package takeover makes a Nacelle backup of a control plane that kubeadm set up.
package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

// Kubeadm names the files of such a control plane. They are only read.
type Kubeadm struct {
	Snapshot, PKIDir string
	// EncryptionConfig is empty if the cluster has none.
	EncryptionConfig string
	// Pods is for a cluster whose kubeadm was told of no range.
	Pods       cluster.Ranges
	AgentImage string
	// WorkDir holds a copy of the database for a while.
	WorkDir  string
	Progress io.Writer
}

// Take calls save with the backup, once everything has been checked.
func (k Kubeadm) Take(ctx context.Context, save func(snapshot.Backup) error) error {
	database, err := etcd.OpenForeign(k.Snapshot)
	if err != nil {
		return err
	}
	defer database.Close()
	stored, err := newStore(ctx, database, k.EncryptionConfig)
	if err != nil {
		return err
	}
	header, notes, err := k.header(ctx, stored)
	if err != nil {
		return err
	}
	converted, err := os.CreateTemp(k.WorkDir, "nacelle-import-")
	if err != nil {
		return fmt.Errorf("%w\nName a directory for a copy of the database with --work-dir", err)
	}
	defer converted.Close()
	size, err := database.Convert(converted, header.Identity.ID, stored.rewriter(ctx, header.Identity.EncryptionKeys.Active()))
	if err != nil {
		return err
	}
	for _, note := range append(notes, stored.notes()...) {
		fmt.Fprintln(k.Progress, "Warning:", note)
	}
	return save(snapshot.Backup{Header: header, Database: converted, DatabaseSize: size})
}

func (k Kubeadm) header(ctx context.Context, stored *store) (header snapshot.Header, notes []string, err error) {
	configuration, err := readConfiguration(ctx, stored)
	if err != nil {
		return header, nil, err
	}
	ofNodes, nodesErr := configuration.fitToNodes(ctx, stored)
	ofWebhooks, webhooksErr := webhookNotes(ctx, stored)
	if err := cmp.Or(nodesErr, webhooksErr); err != nil {
		return header, nil, err
	}
	now := time.Now()
	header.Manifest = snapshot.Manifest{TakenAt: now, KubernetesVersion: configuration.KubernetesVersion}
	if header.Identity, err = identity.New(now); err != nil {
		return header, nil, err
	}
	header.Identity.Founded = true
	header.Identity.Imported = &identity.Imported{Issuers: configuration.issuers()}
	header.Settings, err = configuration.settings(k.Pods)
	header.Settings.AgentImage = k.AgentImage
	return header, slices.Concat(configuration.notes(), ofNodes, ofWebhooks), errors.Join(err, pkiFolder(k.PKIDir).addKeys(ctx, header.Identity, stored, now))
}
