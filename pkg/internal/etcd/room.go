package etcd

import (
	"fmt"
	"sync"

	"go.etcd.io/etcd/server/v3/etcdserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

const mebibyte = 1 << 20

// etcd exits when a write to its disk fails, so writes are refused while some room is left.
const (
	// growthReserve may lie inside the database's file.
	growthReserve = 64 * mebibyte
	// logReserve is for the next segments of the log, and must be free on the volume.
	logReserve  = 2 * logSegmentSize
	lastReserve = 8 * mebibyte
)

// fullness says which writes are still taken. Deletions always are.
type fullness int

const (
	roomy     fullness = iota
	full               // housekeeping, and updates that add next to nothing
	overfull           // housekeeping, and such updates of small objects, or ones that shrink
	exhausted          // none
)

// room is one measurement of the database and its volume.
type room struct {
	status.Storage
	// atQuota lasts until a tenth of the quota is free, so that writes don't come and go with each compaction.
	atQuota bool
}

func (r room) next(storage status.Storage) room {
	return room{storage, storage.UsedBytes >= storage.QuotaBytes || r.atQuota && storage.UsedBytes >= storage.QuotaBytes/10*9}
}

func (r room) freePages() int64 { return r.FileBytes - r.UsedBytes }

func (r room) diskIsFull() bool {
	return r.VolumeFreeBytes < logReserve || r.VolumeFreeBytes+r.freePages() < growthReserve
}

func (r room) fullness() fullness {
	switch {
	case r.VolumeFreeBytes < lastReserve:
		return exhausted
	case r.VolumeFreeBytes < logReserve || r.UsedBytes >= r.QuotaBytes/4*5:
		return overfull
	case r.atQuota || r.diskIsFull():
		return full
	}
	return roomy
}

// problem says why writes are refused, or returns nil.
func (r room) problem() error {
	switch {
	case r.diskIsFull():
		return fmt.Errorf("the disk is full (%d MiB free, %d MiB needed); free some space, or enlarge the volume", r.VolumeFreeBytes/mebibyte, growthReserve/mebibyte)
	case r.atQuota:
		return fmt.Errorf("the storage is full (%s); delete objects until a tenth is free, or raise --storage-quota", r.Storage)
	}
	return nil
}

// gauge keeps the last measurement, for those who can't wait for a defragmentation to end.
type gauge struct {
	mu   sync.Mutex
	last room
}

func (g *gauge) read() room {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.last
}

func (m *Member) measure(server *etcdserver.EtcdServer) room {
	database := server.Backend()
	volume, err := measureVolume(m.options.Dir)
	if err != nil || volume.size == 0 { // a file system that doesn't say must not stop all writes
		volume.free = m.quota + growthReserve
	}
	m.gauge.mu.Lock()
	defer m.gauge.mu.Unlock()
	m.gauge.last = m.gauge.last.next(status.Storage{
		UsedBytes: database.SizeInUse(), QuotaBytes: m.quota, FileBytes: database.Size(), VolumeFreeBytes: volume.free,
	})
	return m.gauge.last
}

// Storage returns the database's size and quota.
func (m *Member) Storage() status.Storage {
	storage := m.gauge.read().Storage
	storage.QuotaBytes = m.quota
	return storage
}
