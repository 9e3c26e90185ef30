package etcd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/datadir"
	"golang.org/x/sys/unix"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// The bounds of a quota that is derived from the volume. The upper one is the most that etcd recommends.
const (
	leastDerivedQuota = 64 * mebibyte
	mostDerivedQuota  = 8192 * mebibyte
)

// volume is the file system that holds the database.
type volume struct{ size, free int64 }

// measureVolume looks at the file system that dir is on, or will be once it is made.
func measureVolume(dir string) (volume, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return measureVolume(parent)
	}
	return volume{size: int64(stat.Blocks) * int64(stat.Bsize), free: int64(stat.Bavail) * int64(stat.Bsize)}, err //nolint:unconvert // the types differ between platforms
}

// isExhausted is false for a file system that doesn't tell its size.
func (v volume) isExhausted() bool { return v.size > 0 && v.free < lastReserve }

// awaitRoom holds back a start on a full disk, on which etcd would exit and call its log beyond repair.
// It lets one go ahead that may free space, by dropping old segments of the log.
func (m *Member) awaitRoom(ctx context.Context) error {
	for told := false; ; told = true {
		volume, _ := measureVolume(m.options.Dir)
		segments, _ := fs.Glob(os.DirFS(datadir.ToWALDir(m.options.Dir)), "*.wal")
		if !volume.isExhausted() || len(segments) > keptSegments {
			return nil
		}
		if !told {
			logging.Log().Info("The disk is full; waiting to start until some space is freed", "dir", m.options.Dir, "neededMiB", lastReserve/mebibyte)
		}
		if !lifecycle.Sleep(ctx, upkeepPeriod) {
			return ctx.Err()
		}
	}
}

// quota leaves three quarters of the volume to the copy that defragmenting makes, to etcd's log and to backups.
func (cfg Config) quota() int64 {
	if cfg.QuotaBytes > 0 {
		return cfg.QuotaBytes
	}
	size := cfg.VolumeBytes
	if size == 0 {
		measured, _ := measureVolume(cfg.Dir) // a directory that can't be used is reported by whoever opens it
		size = measured.size
	}
	return min(max(size/4/mebibyte*mebibyte, leastDerivedQuota), mostDerivedQuota)
}
