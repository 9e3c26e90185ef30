package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
)

const (
	// snapshotStallTimeout ends a snapshot that nobody reads, because etcd can't reuse pages while a snapshot is open.
	snapshotStallTimeout = time.Minute
	// catchUpTimeout limits how long a snapshot waits for this member to catch up with the leader.
	catchUpTimeout = 5 * time.Second
	// growthCheckPeriod is how often a download checks how much the database has grown.
	growthCheckPeriod = 100 * time.Millisecond
	// toleratedGrowth never ends a download, so that a database with hardly any room left can still be saved.
	toleratedGrowth = 16 * mebibyte
)

// OpenDatabase returns a snapshot of the running member's database. It doesn't block writes. The caller must close it.
func (m *Member) OpenDatabase(ctx context.Context) (database io.ReadCloser, size int64, err error) {
	server, err := m.running()
	if err != nil {
		return nil, 0, err
	}
	// After a linearizable read this member has every acknowledged write. Without a quorum the read fails, and the
	// snapshot is taken anyway, since no newer data is available.
	catchingUp, cancel := context.WithTimeout(ctx, catchUpTimeout)
	_, _ = m.readIdentity(catchingUp)
	cancel()

	snapshot := server.Backend().Snapshot()
	size = snapshot.Size()
	reader, writer := io.Pipe()
	go func() {
		stall := time.AfterFunc(snapshotStallTimeout, func() {
			writer.CloseWithError(errors.New("the snapshot was not read for a minute"))
		})
		defer stall.Stop()
		defer context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })()
		_, err := snapshot.WriteTo(stallTimerWriter{writer, stall})
		writer.CloseWithError(errors.Join(err, snapshot.Close()))
	}()
	return reader, size, nil
}

// OpenDatabaseForDownload is like OpenDatabase, for a reader that may be slow. Every write makes the database larger while a snapshot
// is open, so the snapshot ends with an error before writes would be refused. ctx must end when the download has.
func (m *Member) OpenDatabaseForDownload(ctx context.Context) (database io.ReadCloser, size int64, err error) {
	server, err := m.running()
	if err != nil {
		return nil, 0, err
	}
	start := m.measure(server)
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		defer end(nil)
		for lifecycle.Sleep(ctx, growthCheckPeriod) {
			if err := m.lastUsage.read().checkGrowthSince(start); err != nil {
				end(err)
			}
		}
	}()
	return m.OpenDatabase(ctx)
}

// checkGrowthSince returns an error if the database has taken half of the room that it had at start.
func (u usage) checkGrowthSince(start usage) error {
	quota, reserve := u.QuotaBytes, int64(growthReserve)
	// A database that was already full has room until it is overfull.
	if start.atQuota {
		quota = quota / 4 * 5
	}
	if start.diskIsFull() {
		reserve = logReserve
	}
	grown, room := u.UsedBytes-start.UsedBytes, min(quota-u.UsedBytes, u.VolumeFreeBytes+u.freePages()-reserve)
	if grown <= max(room, min(toleratedGrowth, u.QuotaBytes/20)) {
		return nil
	}
	return fmt.Errorf("etcd can't reuse space during a download, and its database has grown by %d MiB, with room for %d MiB more",
		grown/mebibyte, max(room, 0)/mebibyte)
}

// stallTimerWriter restarts a timer at each write.
type stallTimerWriter struct {
	io.Writer
	stall *time.Timer
}

func (w stallTimerWriter) Write(data []byte) (int, error) {
	w.stall.Reset(snapshotStallTimeout)
	return w.Writer.Write(data)
}
