package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
)

const (
	// turnLapse can't be renewed, as a member applies nothing while it defragments.
	turnLapse = 10 * time.Minute
	// keysPerCopy is how many keys etcd copies in one transaction, which it holds in memory.
	keysPerCopy = 10_000
)

// defragmenter gives the database's free pages back to the volume. The member answers nothing meanwhile.
type defragmenter struct {
	member *Member
	server *etcdserver.EtcdServer
	turn   claim
	pace
	// copied is what the last one had to copy.
	copied int64
}

func (r room) worthDefragmenting() bool {
	return r.freePages() >= max(r.QuotaBytes/4, r.UsedBytes/3) || r.freePages() >= max(r.UsedBytes, 64*mebibyte)
}

func (d *defragmenter) tend(ctx context.Context) error {
	if err := d.turn.release(ctx); err != nil { // a kill may have left it
		return err
	}
	room := d.member.measure(d.server)
	if !room.worthDefragmenting() {
		d.warn(nil)
		return nil
	}
	// With half the data it takes half the time, so one that came in the middle of a deletion needn't hold up the next.
	if !d.due() && room.UsedBytes > d.copied/2 {
		return nil
	}
	obstacle := d.obstacle(ctx, room)
	if d.warn(obstacle); obstacle != nil {
		return nil //nolint:nilerr // it was reported
	}
	if taken, err := d.turn.take(ctx, turnLapse); !taken {
		return err
	}
	return errors.Join(d.defragment(room), d.turn.release(ctx))
}

func (d *defragmenter) obstacle(ctx context.Context, room room) error {
	if needed := room.UsedBytes/5*6 + logReserve; room.VolumeFreeBytes < needed {
		return fmt.Errorf("it needs %d MiB free on the volume, which has %d MiB", needed/mebibyte, room.VolumeFreeBytes/mebibyte)
	}
	needed := room.UsedBytes
	if all, err := d.server.KV().Range(ctx, []byte{0}, []byte{}, mvcc.RangeOptions{CountOnly: true}); err == nil && all.Count > keysPerCopy {
		needed = needed / int64(all.Count) * keysPerCopy
	}
	if spare := memory.Spare(); spare < needed {
		return fmt.Errorf("it needs %d MiB of memory, and the limit leaves %d MiB", needed/mebibyte, max(spare, 0)/mebibyte)
	}
	return nil
}

func (d *defragmenter) defragment(before room) error {
	// It would wait for a snapshot that is being read, with every request waiting behind it. One reader is etcd's own.
	database := d.server.Backend()
	if database.ForceCommit(); database.OpenReadTxN() > 1 {
		d.rest(time.Now(), 0, 3*time.Second, time.Minute)
		return errors.New("a snapshot is being read")
	}
	d.member.largeWrites.Lock()
	defer d.member.largeWrites.Unlock()
	began := time.Now()
	d.copied = before.UsedBytes
	defer d.rest(began, 100, 10*time.Second, time.Hour)
	// etcd doesn't sync the rename, and goes on to drop the log that the old file would need.
	if err := errors.Join(d.server.Defragment(), atomicfile.Sync(d.server.Cfg.SnapDir())); err != nil {
		d.warn(err)
		return err
	}
	logging.Log().Info("Defragmented the database", "fromMiB", before.FileBytes/mebibyte,
		"toMiB", d.member.measure(d.server).FileBytes/mebibyte, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// removeUnfinishedCopies frees what a kill during a defragmentation left. etcd 3.7 never does.
func removeUnfinishedCopies(dataDir string) error {
	dir := datadir.ToSnapDir(dataDir)
	files, _ := os.ReadDir(dir) // a new member has none
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "db.tmp") {
			if err := os.Remove(filepath.Join(dir, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *defragmenter) warn(obstacle error) {
	if obstacle == nil {
		d.member.defragmentObstacle.Store(nil)
	} else if d.member.defragmentObstacle.Swap(&obstacle) == nil {
		logging.Log().Info("Skipping defragmentation", "reason", obstacle)
	}
}

// DefragmentObstacle says why a defragmentation that is due isn't done, or returns nil.
func (m *Member) DefragmentObstacle() error {
	if obstacle := m.defragmentObstacle.Load(); obstacle != nil {
		return *obstacle
	}
	return nil
}
