package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"filippo.io/age"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/backupconfig"
)

const (
	// etcdReserve is left free for the next segments of etcd's log.
	etcdReserve = 128 << 20
	// serverReserve is left free for the identity and the certificates, if etcd is on another disk.
	serverReserve = 8 << 20
)

// DiskWriter saves scheduled and pre-upgrade backups in the server's data directory, and deletes old ones.
type DiskWriter struct {
	backupconfig.ScheduleConfig
	Data datadir.Dir
	// Run is where the sidecar in a pod reports that the volume has grown.
	Run rundir.Dir
	// VolumeSize is the size of the volume before that. It is 0 if the volume is the entire file system.
	VolumeSize int64
	// InPod means that the identity is in a Secret and not on the volume, so backups on the volume must be encrypted.
	InPod bool
}

func (w DiskWriter) folder() Folder { return Folder(w.Data.Backups()) }

// space returns how much all backups together may use on a file system of that size.
func (w DiskWriter) space(fileSystem diskspace.Space) int64 {
	size := w.VolumeSize
	if w.InPod {
		size = w.Run.Volume().Size(size, string(w.Data))
	}
	return cmp.Or(w.Space, size/4, fileSystem.Size/4)
}

// Save writes a backup, and deletes those that have expired. If there isn't enough space, it fails and leaves no file.
func (w DiskWriter) Save(ctx context.Context, contents Contents, reason Reason) (Entry, error) {
	recipients, err := w.recipients(contents)
	if err != nil {
		return Entry{}, err
	}
	retention, err := w.pruneBeforeSave(ctx, contents.Identity.ID)
	if err != nil {
		return Entry{}, err
	}
	stream := contents.Stream(recipients)
	defer stream.Close()
	bounded, err := w.limitSize(stream, contents, reason, retention.space)
	if err != nil {
		return Entry{}, err
	}
	name := contents.Name(reason, len(recipients) > 0)
	if err := w.folder().Put(ctx, name, bounded); err != nil {
		return Entry{}, err
	}
	entry := Entry{
		Location: w.folder().Locate(name), Time: contents.Manifest.TakenAt, SizeBytes: bounded.read,
		name: name, identityID: contents.Identity.ID,
	}
	return entry, retention.prune(ctx, w.folder(), name)
}

// recipients returns the keys to encrypt a backup to, or nil to leave it unencrypted.
//
// They include the cluster's own key, so that the cluster can restore without the user's key. Outside a pod that key is
// never the only one, because it is on the same disk as the backups, and losing the identity would make them useless.
func (w DiskWriter) recipients(contents Contents) ([]age.Recipient, error) {
	if !w.InPod && len(w.Recipients) == 0 {
		return nil, nil
	}
	return WithOwnKey(w.Recipients, contents.Identity)
}

// pruneBeforeSave deletes enough old backups to make space for one as large as the newest, which it never deletes. It
// returns the retention policy to apply after the save.
func (w DiskWriter) pruneBeforeSave(ctx context.Context, identityID string) (retention, error) {
	if err := os.MkdirAll(string(w.folder()), 0o700); err != nil {
		return retention{}, err
	}
	w.RemoveLeftovers()
	volume, err := diskspace.At(string(w.folder()))
	if err != nil {
		return retention{}, err
	}
	limits := retention{identityID: identityID, scheduled: w.Count, space: w.space(volume)}
	entries, err := w.folder().List(ctx)
	entries = limits.managed(entries)
	if err != nil || len(entries) == 0 {
		return limits, err
	}
	newest, tighter := entries[len(entries)-1], limits
	tighter.space -= newest.SizeBytes
	return limits, tighter.prune(ctx, w.folder(), newest.name)
}

// RemoveLeftovers deletes the partial backups of servers and commands that were killed while they wrote one.
func (w DiskWriter) RemoveLeftovers() { w.folder().removeLeftovers("") }

// limitSize returns a reader of content that fails when the backup exceeds the space available for it. The size can't
// be checked in advance, because it depends on how well the database compresses.
func (w DiskWriter) limitSize(stream io.Reader, contents Contents, reason Reason, space int64) (*boundedReader, error) {
	volume, err := diskspace.At(string(w.folder()))
	if err != nil {
		return nil, err
	}
	bounded, free := &boundedReader{Reader: stream, limit: volume.Free}, Bytes(volume.Free).String()+" is free"
	if w.Data.BackupsShareEtcdVolume() {
		reserved := int64(etcdReserve)
		if reason == Scheduled { // a defragmentation copies the database
			reserved += contents.DatabaseSize
		}
		bounded.limit -= reserved
		free += ", and " + Bytes(reserved).String() + " must stay free for etcd"
	} else if !w.Data.BackupsHaveOwnVolume() {
		bounded.limit -= serverReserve
		free += ", and " + Bytes(serverReserve).String() + " must stay free for the server"
	}
	bounded.exceeded = fmt.Errorf("the disk is too small for a backup: %s\nFree some space, or use a larger volume", free)
	if reason == Scheduled && space < bounded.limit {
		bounded.limit = space
		bounded.exceeded = fmt.Errorf("one backup is larger than the %s that all backups together may use\n"+
			"Raise --snapshot-space", Bytes(space))
	}
	return bounded, nil
}

// boundedReader fails with the error exceeded once more than limit bytes have been read.
type boundedReader struct {
	io.Reader
	read, limit int64
	exceeded    error
}

func (b *boundedReader) Read(buffer []byte) (int, error) {
	n, err := b.Reader.Read(buffer)
	b.read += int64(n)
	if b.read > b.limit {
		return 0, b.exceeded
	}
	return n, err
}
