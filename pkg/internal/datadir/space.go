package datadir

import (
	"os"

	"golang.org/x/sys/unix"
)

// Space is the size of a file system, and what is free on it.
type Space struct{ Size, Free int64 }

// SpaceAt measures the file system that holds path.
func SpaceAt(path string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	if stat.Blocks == 0 { // it doesn't say
		return Space{Size: 1 << 50, Free: 1 << 50}, nil
	}
	return Space{Size: int64(stat.Blocks) * int64(stat.Bsize), Free: int64(stat.Bavail) * int64(stat.Bsize)}, nil //nolint:unconvert // the types differ between platforms
}

// SnapshotsAreApart reports whether another volume is mounted on the folder of backups.
func (d Dir) SnapshotsAreApart() bool {
	var data, snapshots unix.Stat_t
	return unix.Stat(string(d), &data) == nil && unix.Stat(d.Snapshots(), &snapshots) == nil && data.Dev != snapshots.Dev
}
