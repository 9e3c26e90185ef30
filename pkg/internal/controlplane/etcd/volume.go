package etcd

import (
	"context"
	"io/fs"
	"os"
	"sync/atomic"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
)

// A quota that is derived from the volume's size stays within these bounds. The upper one is etcd's recommended maximum.
const (
	minDerivedQuota = 64 * mebibyte
	maxDerivedQuota = 8192 * mebibyte
)

// isExhausted reports whether the volume has too little space left for any write.
func isExhausted(volume diskspace.Space) bool { return volume.Known && volume.Free < lastReserve }

// waitForSpace delays the start while the disk is full, because etcd would exit and report that its log can't be
// repaired. It doesn't wait if the log has old segments, since starting etcd deletes them and may free enough space.
func (m *Member) waitForSpace(ctx context.Context) error {
	for logged := false; ; logged = true {
		volume, _ := diskspace.At(m.options.Dir)
		segments, _ := fs.Glob(os.DirFS(datadir.ToWALDir(m.options.Dir)), "*.wal")
		if !isExhausted(volume) || len(segments) > keptSegments {
			return nil
		}
		if !logged {
			logging.Log().Info("The disk is full; waiting to start until some space is freed",
				"dir", m.options.Dir, "neededMiB", lastReserve/mebibyte)
		}
		if !lifecycle.Sleep(ctx, maintenancePeriod) {
			return ctx.Err()
		}
	}
}

// quota returns the configured quota, or else a quarter of the volume. The rest is left for the copy that a
// defragmentation makes, for etcd's log and for backups.
func (c Config) quota() int64 {
	if c.QuotaBytes > 0 {
		return c.QuotaBytes
	}
	size := c.VolumeBytes
	if size == 0 {
		// An error is ignored here, because the code that opens the directory reports it.
		if volume, _ := diskspace.At(c.Dir); volume.Known {
			size = volume.Size
		}
	}
	return min(max(size/4/mebibyte*mebibyte, minDerivedQuota), maxDerivedQuota)
}

// quotaSize holds the quota in bytes. That of a replica rises while the member runs, when its volume grows.
type quotaSize struct {
	atomic.Int64
	config Config
}

func newQuotaSize(cfg Config) *quotaSize {
	q := &quotaSize{config: cfg}
	q.Store(cfg.quota())
	return q
}

// followVolume derives the quota again, from the size that the sidecar reports.
func (q *quotaSize) followVolume() {
	cfg := q.config
	if cfg.QuotaBytes > 0 || cfg.Host.IsZero() || cfg.VolumeBytes == 0 {
		return
	}
	cfg.VolumeBytes = cfg.Run.Volume().Size(cfg.VolumeBytes, cfg.Dir)
	if quota := cfg.quota(); q.Swap(quota) != quota {
		logging.Log().Info("The storage quota follows the volume", "quotaMiB", quota/mebibyte)
	}
}
