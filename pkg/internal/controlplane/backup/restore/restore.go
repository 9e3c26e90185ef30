// Package restore replaces the data of a stopped server with a backup. `nacelle snapshot restore` uses it for a single
// server and in a tenant's pods. `nacelle snapshot verify` and the target of a tenant move use it to build their data.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/backup"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// logReserve is the space that the first two segments of etcd's log need.
const logReserve = 128 << 20

// Job restores one backup into a data directory.
type Job struct {
	Dir datadir.Dir
	// Force allows the restore to replace existing data, which is then set aside.
	Force bool
	// OnNodeDisk means that Dir is an emptyDir of a pod. Filling that disk would make the kubelet evict other pods.
	OnNodeDisk bool
	Progress   io.Writer
}

// SingleServer restores the backup for a single server, whose identity is a file in the data directory.
func (j Job) SingleServer(ctx context.Context, reader *backup.Reader) error {
	lock, err := j.Dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Release()
	if j.Dir.HasData() && !j.Force {
		return fmt.Errorf("data directory %s already holds a cluster\n"+
			"Use an empty --data-dir, or --force to set that data aside", j.Dir)
	}
	reader.Identity.Initialized = true
	err = j.stageBackup(ctx, reader, cluster.ReplicaHost{}, func() error {
		id, err := reader.Identity.Encode()
		if err != nil {
			return err
		}
		return atomicfile.Write(string(j.Dir.Staged().Identity()), id, 0o600)
	})
	if err != nil {
		return err
	}
	return j.commit()
}

// DataOnly restores the backup into an empty directory, without its identity. It writes no key to disk.
func (j Job) DataOnly(ctx context.Context, reader *backup.Reader) error {
	if err := j.stageBackup(ctx, reader, cluster.ReplicaHost{}, func() error { return nil }); err != nil {
		return err
	}
	return j.commit()
}

// Database is an etcd snapshot to restore, from a backup or from the source of a tenant move.
type Database struct {
	// Manifest becomes the data directory manifest. Its versions are those that last wrote the data.
	Manifest datadir.Manifest
	// Flags are those of the server that the data comes from, if they are known.
	Flags   []datadir.UpstreamFlag
	TakenAt time.Time
	Size    int64
	// Write writes the snapshot, which has Size bytes.
	Write func(io.Writer) error
}

// stageBackup calls Stage with the database in a backup.
func (j Job) stageBackup(ctx context.Context, reader *backup.Reader, host cluster.ReplicaHost, addFiles func() error) error {
	versions, err := reader.Manifest.ForRestore()
	if err != nil {
		return err
	}
	if versions.Chosen != 0 {
		fmt.Fprintf(j.Progress, "The cluster will serve Kubernetes %s, until --kubernetes-version raises that\n", versions.Chosen)
	}
	// The identity learns of a new version a little after the data does, so a backup from that moment has an old one.
	reader.Identity.KubernetesVersion = versions.Chosen
	database := Database{
		Manifest: datadir.Manifest{
			Versions:   versions,
			IdentityID: reader.Identity.ID,
			Epoch:      reader.Identity.Recovery.Epoch,
			Network:    reader.Settings.Network,
		},
		Flags:   reader.Manifest.UpstreamFlags,
		TakenAt: reader.Manifest.TakenAt,
		Size:    reader.DatabaseSize,
		Write:   reader.Extract,
	}
	return j.Stage(ctx, database, host, addFiles)
}

// Stage builds the new data next to the old, without replacing it yet. It calls addFiles to let the caller stage more
// files. If Stage fails, it deletes everything that it has staged.
func (j Job) Stage(ctx context.Context, database Database, host cluster.ReplicaHost, addFiles func() error) (err error) {
	if _, err := database.Manifest.Next("the backup", 0); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, j.Dir.DiscardRestore())
		}
	}()
	if err := j.Dir.BeginRestore(); err != nil {
		return err
	}
	workDir := filepath.Dir(j.Dir.StagedEtcd())
	space, err := diskspace.At(workDir)
	if err != nil {
		return err
	}
	if err := j.checkSpace(space, database.Size); err != nil {
		return err
	}
	if err := j.buildEtcd(database, host, filepath.Join(workDir, "etcd.snapshot")); err != nil {
		return err
	}
	if err := j.Dir.Staged().WriteRestoredFlags(database.Flags); err != nil {
		return err
	}
	if err := addFiles(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return j.Dir.FinishStaging(database.Manifest)
}

// checkSpace returns an error unless there is room to restore a snapshot of that size.
func (j Job) checkSpace(space diskspace.Space, size int64) error {
	needed := 2*size + logReserve  // etcd copies the snapshot to create its database
	isLarge := 2*size > logReserve // a smaller copy takes no more than any pod's logs may
	if margin := evictionMargin(space); j.OnNodeDisk && isLarge && space.Free-margin < needed {
		return fmt.Errorf("the copy needs %s on the node's disk, which has %s free, and must leave %s so that no pod is evicted\n"+
			"Free some space on the node, or give it a larger disk", backup.Bytes(needed), backup.Bytes(space.Free), backup.Bytes(margin))
	}
	if space.Free < needed {
		return fmt.Errorf("the backup needs %s free in %s, which has %s\nFree some space, or use a larger volume",
			backup.Bytes(needed), j.Dir.Etcd(), backup.Bytes(space.Free))
	}
	return nil
}

// evictionMargin returns the free space below which a node's kubelet may evict pods. A pod can't read that setting, so this
// tries the usual ones: the defaults for the images' and the node's file system, and a common lower one. A node that is below
// one of them, and has still admitted this pod, doesn't use it.
func evictionMargin(space diskspace.Space) int64 {
	for _, percent := range []int64{15, 10, 5} {
		if margin := space.Size / 100 * percent; space.Free >= margin {
			return margin
		}
	}
	return 0
}

// buildEtcd writes the snapshot to the temporary snapshotFile, and creates etcd's staged data directory from it.
func (j Job) buildEtcd(database Database, host cluster.ReplicaHost, snapshotFile string) error {
	file, err := os.OpenFile(snapshotFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = database.Write(io.MultiWriter(file, backup.NewProgress(j.Progress, "Reading", database.Size)))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Fprintln(j.Progress, "The checksums match; preparing etcd's data")
	member, err := etcd.New(etcd.Config{Dir: j.Dir.StagedEtcd(), Host: host})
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

// commit replaces the data with what is staged, and tells the user where the old data is.
func (j Job) commit() error {
	setAside, err := j.Dir.CommitRestore()
	if setAside == "" {
		return err
	}
	if formerEtcd := datadir.FormerEtcd(setAside); formerEtcd != "" {
		fmt.Fprintf(j.Progress, "The former data is in %s and %s; delete both when you no longer need it\n", setAside, formerEtcd)
	} else {
		fmt.Fprintf(j.Progress, "The former data is in %s; delete it when you no longer need it\n", setAside)
	}
	return err
}
