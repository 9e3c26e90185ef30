// Package restore makes a backup the data of a server that isn't running.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/snapshot"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// logRoom is for the first two segments of etcd's log.
const logRoom = 128 << 20

// Restore is one backup's way into a data directory.
type Restore struct {
	Dir datadir.Dir
	// Force allows existing data to be set aside.
	Force    bool
	Progress io.Writer
}

// Alone restores for a server that has no peers, and keeps its identity in the data directory.
func (r Restore) Alone(ctx context.Context, backup *snapshot.Reader) error {
	lock, err := r.Dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Release()
	if r.Dir.HasData() && !r.Force {
		return fmt.Errorf("data directory %s already holds a cluster\nUse an empty --data-dir, or --force to set that data aside", r.Dir)
	}
	backup.Identity.Founded = true
	err = r.stage(ctx, backup, cluster.ReplicaHost{}, func() error {
		id, err := backup.Identity.Encode()
		if err != nil {
			return err
		}
		return atomicfile.Write(string(r.Dir.Staged().Identity()), id, 0o600)
	})
	if err != nil {
		return err
	}
	return r.commit()
}

// Throwaway restores the data alone, into a directory that is empty. No key is written.
func (r Restore) Throwaway(ctx context.Context, backup *snapshot.Reader) error {
	if err := r.stage(ctx, backup, cluster.ReplicaHost{}, func() error { return nil }); err != nil {
		return err
	}
	return r.commit()
}

// Database is an etcd snapshot on its way in.
type Database struct {
	// Manifest has the versions that left the data as it is.
	Manifest datadir.Manifest
	TakenAt  time.Time
	Size     int64
	Write    func(io.Writer) error
}

func (r Restore) stage(ctx context.Context, backup *snapshot.Reader, host cluster.ReplicaHost, addFiles func() error) error {
	return r.Stage(ctx, Database{TakenAt: backup.Manifest.TakenAt, Size: backup.DatabaseSize, Write: backup.Extract, Manifest: datadir.Manifest{
		KubernetesVersion: backup.Manifest.KubernetesVersion, NacelleVersion: backup.Manifest.NacelleVersion,
		IdentityID: backup.Identity.ID, Epoch: backup.Identity.Recovery.Epoch, Network: backup.Settings.Network,
	}}, host, addFiles)
}

// Stage builds the new data beside the old, where addFiles may add to it. A failure leaves nothing behind.
func (r Restore) Stage(ctx context.Context, database Database, host cluster.ReplicaHost, addFiles func() error) (err error) {
	if err := datadir.CheckUpgrade("the backup", database.Manifest.KubernetesVersion, version.Kubernetes); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Dir.DiscardRestore())
		}
	}()
	if err := r.Dir.BeginRestore(); err != nil {
		return err
	}
	space, err := datadir.SpaceAt(string(r.Dir))
	if err != nil {
		return err
	}
	// etcd copies the snapshot to make its database.
	if needed := 2*database.Size + logRoom; space.Free < needed {
		return fmt.Errorf("the backup needs %s free in %s, which has %s\nFree some space, or use a larger volume", snapshot.Bytes(needed), r.Dir, snapshot.Bytes(space.Free))
	}
	if err := r.buildEtcd(database, host); err != nil {
		return err
	}
	if err := errors.Join(addFiles(), ctx.Err()); err != nil {
		return err
	}
	return r.Dir.SealRestore(database.Manifest)
}

func (r Restore) buildEtcd(database Database, host cluster.ReplicaHost) error {
	staged := r.Dir.Staged()
	file, err := os.OpenFile(filepath.Join(string(staged), "etcd.snapshot"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = database.Write(io.MultiWriter(file, snapshot.NewProgress(r.Progress, "Reading", database.Size)))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Fprintln(r.Progress, "The checksums are right; preparing etcd's data")
	member, err := etcd.New(etcd.Config{Dir: staged.Etcd(), Host: host})
	if err != nil {
		return err
	}
	now := time.Now()
	if now.Before(database.TakenAt) { // the clock is behind
		now = database.TakenAt
	}
	if err := member.Restore(file.Name(), database.Manifest.IdentityID, now); err != nil {
		return err
	}
	return os.Remove(file.Name())
}

func (r Restore) commit() error {
	setAside, err := r.Dir.CommitRestore()
	if setAside != "" {
		fmt.Fprintf(r.Progress, "The former data is in %s; delete it when you no longer need it\n", setAside)
	}
	return err
}
