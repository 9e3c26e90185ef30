package etcd

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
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
