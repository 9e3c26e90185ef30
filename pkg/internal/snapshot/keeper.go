package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
)

// etcdRoom is left free for the next segments of etcd's log.
const etcdRoom = 128 << 20

// Keeper writes the backups that a server takes by itself to its own disk.
type Keeper struct {
	ScheduleConfig
	Data datadir.Dir
	// VolumeSize is 0 where the volume is the whole file system.
	VolumeSize int64
	// InPod means that the identity isn't on the volume, and so must not get there in the clear.
	InPod bool
}

func (k Keeper) folder() Folder { return Folder(k.Data.Snapshots()) }

// Keep writes the backup, and deletes those that have expired. If there is no room, it leaves no file.
func (k Keeper) Keep(ctx context.Context, backup Backup, reason Reason) (Entry, error) {
	recipients, err := k.recipients(backup)
	if err != nil {
		return Entry{}, err
	}
	retention, err := k.makeRoom(ctx, backup.Identity.ID)
	if err != nil {
		return Entry{}, err
	}
	content := backup.Stream(recipients)
	defer content.Close()
	bounded, err := k.bound(content, backup, reason, retention.space)
	if err != nil {
		return Entry{}, err
	}
	name := backup.Name(reason, len(recipients) > 0)
	if err := k.folder().Put(ctx, name, bounded); err != nil {
		return Entry{}, err
	}
	entry := Entry{Location: k.folder().Locate(name), Time: backup.Manifest.TakenAt, SizeBytes: bounded.read, name: name, identityID: backup.Identity.ID}
	return entry, retention.prune(ctx, k.folder(), name)
}

// recipients includes the cluster's own key, so that it can restore without the user's. It is
// never the only one where it lies beside the backups: losing the identity would lose them too.
func (k Keeper) recipients(backup Backup) ([]age.Recipient, error) {
	if !k.InPod && len(k.Recipients) == 0 {
		return nil, nil
	}
	return WithOwnKey(k.Recipients, backup.Identity)
}

// makeRoom expects a backup as large as the newest, which stays.
func (k Keeper) makeRoom(ctx context.Context, identityID string) (retention, error) {
	if err := os.MkdirAll(string(k.folder()), 0o700); err != nil {
		return retention{}, err
	}
	k.RemoveLeftovers()
	volume, err := datadir.SpaceAt(string(k.folder()))
	if err != nil {
		return retention{}, err
	}
	limits := retention{identityID: identityID, scheduled: k.Count, space: cmp.Or(k.Space, k.VolumeSize/4, volume.Size/4)}
	entries, err := k.folder().List(ctx)
	if entries = limits.own(entries); err != nil || len(entries) == 0 {
		return limits, err
	}
	newest, tighter := entries[len(entries)-1], limits
	tighter.space -= newest.SizeBytes
	return limits, tighter.prune(ctx, k.folder(), newest.name)
}

// RemoveLeftovers deletes what a server that was killed while it wrote a backup has left.
func (k Keeper) RemoveLeftovers() {
	files, _ := os.ReadDir(string(k.folder()))
	for _, file := range files {
		for _, reason := range []Reason{Scheduled, Upgrade} {
			if leftover, _ := filepath.Match("."+string(reason)+"-*.tmp*", file.Name()); leftover {
				_ = os.Remove(k.folder().Locate(file.Name())) // the next backup tries again
			}
		}
	}
}

// bound stops the writing at the limit, since nobody knows beforehand how well the database compresses.
func (k Keeper) bound(content io.Reader, backup Backup, reason Reason, space int64) (*boundedReader, error) {
	volume, err := datadir.SpaceAt(string(k.folder()))
	if err != nil {
		return nil, err
	}
	bounded, free := &boundedReader{Reader: content, limit: volume.Free}, Bytes(volume.Free).String()+" is free"
	if !k.Data.SnapshotsAreApart() {
		reserved := int64(etcdRoom)
		if reason == Scheduled { // a defragmentation copies the database
			reserved += backup.DatabaseSize
		}
		bounded.limit -= reserved
		free += ", and " + Bytes(reserved).String() + " must stay free for etcd"
	}
	bounded.exceeded = fmt.Errorf("the disk is too small for a backup: %s\nFree some space, or use a larger volume", free)
	if reason == Scheduled && space < bounded.limit {
		bounded.limit = space
		bounded.exceeded = fmt.Errorf("one backup is larger than the %s that all may take\nRaise --snapshot-space", Bytes(space))
	}
	return bounded, nil
}

type boundedReader struct {
	io.Reader
	read, limit int64
	exceeded    error
}

func (b *boundedReader) Read(buffer []byte) (int, error) {
	n, err := b.Reader.Read(buffer)
	if b.read += int64(n); b.read > b.limit {
		return 0, b.exceeded
	}
	return n, err
}
