package restore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
)

// Replica is a restore that runs in each pod of a tenant, before its other containers.
//
// Replica 0 builds the data, and then saves the identity. That one write decides the
// restore, records that it is done, and has the other replicas copy from replica 0.
type Replica struct {
	Restore
	Host  cluster.ReplicaHost
	Store identity.Store
	// Settings are those that the server is going to start with.
	Settings cluster.Settings
	// Source names the backup. Each name is restored once.
	Source string
	// Open is given the tenant's identity, or nil.
	Open func(own *identity.Identity) (*snapshot.Reader, error)
}

// Run returns when the pod's other containers may start.
func (r Replica) Run(ctx context.Context) error {
	current, err := r.Store.Load(ctx)
	if r.Host.Ordinal > 0 {
		return r.awaitIdentity(ctx, err)
	}
	if err != nil && !errors.Is(err, identity.ErrNotFound) {
		return err
	}
	lock, err := r.Dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Release()
	decided := current != nil && slices.Contains(current.RestoredFrom, r.Source)
	if staged, err := r.Dir.Staged().Manifest(); decided && err == nil && r.Dir.StagedCopy() == "" && staged.IdentityID == current.ID && staged.Epoch == current.Recovery.Epoch {
		return r.finish() // the last run was killed just before this
	}
	// The volume remembers too, since a Secret that is lost, or put back from an older copy, must not roll the data back.
	if decided || r.Dir.WasRestoredFrom(r.Source) {
		fmt.Fprintf(r.Progress, "%s has been restored before; nothing to do\n", r.Source)
		return r.Dir.NoteRestoredFrom(r.Source)
	}

	backup, err := r.Open(current)
	if err != nil {
		return err
	}
	if err := r.check(backup, current); err != nil {
		return err
	}
	r.succeed(backup.Identity, current)
	if err := r.stage(ctx, backup, r.Host, func() error { return r.setAsideIdentity(current) }); err != nil {
		return err
	}
	// If this fails, the write may still have happened, so what is staged stays for the next run.
	if err := r.Store.Save(ctx, backup.Identity); err != nil {
		return err
	}
	if err := r.finish(); err != nil {
		return err
	}
	fmt.Fprintf(r.Progress, "Restored the cluster as it was at %s\n", backup.Manifest.TakenAt.Format(time.RFC3339))
	return nil
}

func (r Replica) finish() error {
	if err := r.commit(); err != nil {
		return err
	}
	return r.Dir.NoteRestoredFrom(r.Source)
}

// awaitIdentity keeps this pod's sidecar from making a new identity. It doesn't wait
// for the restore itself, since a rolling update reaches replica 0 last.
func (r Replica) awaitIdentity(ctx context.Context, err error) error {
	if errors.Is(err, identity.ErrNotFound) {
		fmt.Fprintf(r.Progress, "Waiting for %s to restore the backup\n", r.Host.Sibling(0).Name())
	}
	for ; errors.Is(err, identity.ErrNotFound); _, err = r.Store.Load(ctx) {
		if !lifecycle.Sleep(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
	return err
}

func (r Replica) check(backup *snapshot.Reader, current *identity.Identity) error {
	switch saved := backup.Settings; {
	case current != nil && current.ID != backup.Identity.ID:
		return fmt.Errorf("the backup is of cluster %s, and this tenant is cluster %s\nRestore it under a new release name, or into another namespace", backup.Identity.ID, current.ID)
	case (r.Dir.HasData() || current != nil) && !r.Force:
		return errors.New("this tenant already holds a cluster\nSet restore.force to set its data aside, or remove restore.from")
	case !slices.Equal(saved.Services, r.Settings.Services) || !saved.Pods.Within(r.Settings.Pods) || saved.Domain != r.Settings.Domain:
		return fmt.Errorf("the backup's cluster has other address ranges, or another domain\nSet cluster.serviceCIDR={%s}, cluster.podCIDR={%s} and cluster.clusterDomain=%s", saved.Services, saved.Pods, saved.Domain)
	}
	return nil
}

// succeed makes the backup's identity the next version of the current one, which may be nil.
func (r Replica) succeed(restored, current *identity.Identity) {
	current = cmp.Or(current, &identity.Identity{})
	former, _ := r.Dir.Manifest() // it outlasts a lost Secret
	restored.Generation, restored.Founded = current.Generation, true
	restored.Recovery = identity.Recovery{Epoch: max(restored.Recovery.Epoch, current.Recovery.Epoch, former.Epoch) + 1, Survivor: identity.Nobody}
	restored.RestoredFrom = append(current.RestoredFrom, r.Source) //nolint:gocritic // the tenant's list, not the backup's
	restored.SnapshotKey = cmp.Or(current.SnapshotKey, restored.SnapshotKey)
}

// setAsideIdentity keeps the keys of the former data, which may be newer than the backup's.
func (r Replica) setAsideIdentity(current *identity.Identity) error {
	if current == nil {
		return nil
	}
	encoded, encodeErr := current.Encode()
	recipients, keyErr := snapshot.WithOwnKey(nil, current)
	if err := errors.Join(encodeErr, keyErr); err != nil {
		return err
	}
	encrypted, err := age.EncryptReader(bytes.NewReader(encoded), recipients...)
	if err != nil {
		return err
	}
	return atomicfile.Copy(filepath.Join(r.Dir.ToSetAside(), "identity.json.age"), encrypted, 0o600, nil)
}
