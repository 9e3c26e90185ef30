package etcd

import (
	"fmt"
	"os"
	"sync/atomic"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

// logSegmentSize is a quarter of etcd's. Two segments are allocated ahead, and the log is trimmed by whole ones.
const logSegmentSize = 16 * mebibyte

// keptSegments doesn't count older ones that etcd still needs.
const keptSegments = 2

func init() { wal.SegmentSizeBytes = logSegmentSize }

// logTrimmer bounds raft's log by size. etcd counts entries only: it keeps 5,000
// in memory and 10,000 on disk, each of which may hold more than a mebibyte.
type logTrimmer struct {
	server      *etcdserver.EtcdServer
	mostEntries uint64
	// newest is the index at which the last segment began.
	newest uint64
}

func (t *logTrimmer) tend() error {
	files, err := os.ReadDir(t.server.Cfg.WALDir())
	var starts []uint64
	for _, file := range files {
		var sequence, index uint64
		if _, err := fmt.Sscanf(file.Name(), "%016x-%016x.wal", &sequence, &index); err == nil {
			starts = append(starts, index)
		}
	}
	applied := t.server.AppliedIndex()
	if len(starts) < 2 || applied < starts[len(starts)-1] {
		return err
	}
	previous, newest := starts[len(starts)-2], starts[len(starts)-1]
	// Both are read by etcd before each trim. A follower that lags further is sent the database instead.
	atomic.StoreUint64(&t.server.Cfg.SnapshotCatchUpEntries, min(t.mostEntries, applied-min(previous, applied)))
	if newest != t.newest {
		t.newest = newest
		t.server.ForceSnapshot()
	}
	return nil
}
