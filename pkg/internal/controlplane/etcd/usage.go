package etcd

import (
	"fmt"
	"sync"

	"go.etcd.io/etcd/server/v3/etcdserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
)

const mebibyte = 1 << 20

// etcd exits when a write to its disk fails, so writes are refused while these reserves are still free.
const (
	// growthReserve is for the growth of the database. Free pages inside the database file count towards it.
	growthReserve = 64 * mebibyte
	// logReserve is for the next segments of the write-ahead log. It must be free on the volume.
	logReserve = 2 * logSegmentSize
	// lastReserve is the free space below which no put is accepted at all.
	lastReserve = 8 * mebibyte
)

// spaceLevel says how short of space the member is, and so which puts it accepts. Deletions are always accepted.
type spaceLevel int

const (
	// At spaceOK, every put is accepted.
	spaceOK spaceLevel = iota
	// At spaceFull, only essential keys and updates that add at most slightGrowth are accepted.
	spaceFull
	// At spaceOverfull, those updates must also be of a small object, or make the object smaller.
	spaceOverfull
	// At spaceExhausted, no put is accepted.
	spaceExhausted
)

// usage is one measurement of the database and its volume.
type usage struct {
	status.Storage
	// atQuota is set when the database reaches its quota, and stays set until a tenth of the quota is free. Otherwise
	// each compaction would let writes through for a moment.
	atQuota bool
}

// next returns the measurement that follows u.
func (u usage) next(storage status.Storage) usage {
	stillAtQuota := u.atQuota && storage.UsedBytes >= storage.QuotaBytes/10*9
	return usage{Storage: storage, atQuota: storage.UsedBytes >= storage.QuotaBytes || stillAtQuota}
}

// freePages returns the number of unused bytes inside the database file.
func (u usage) freePages() int64 { return u.FileBytes - u.UsedBytes }

func (u usage) diskIsFull() bool {
	return u.VolumeFreeBytes < logReserve || u.VolumeFreeBytes+u.freePages() < growthReserve
}

func (u usage) level() spaceLevel {
	switch {
	case u.VolumeFreeBytes < lastReserve:
		return spaceExhausted
	case u.VolumeFreeBytes < logReserve || u.UsedBytes >= u.QuotaBytes/4*5:
		return spaceOverfull
	case u.atQuota || u.diskIsFull():
		return spaceFull
	}
	return spaceOK
}

// problem returns the reason why writes are refused, or nil.
func (u usage) problem() error {
	switch {
	case u.diskIsFull():
		return fmt.Errorf("the disk is full (%d MiB free, %d MiB needed); free some space, or enlarge the volume",
			u.VolumeFreeBytes/mebibyte, growthReserve/mebibyte)
	case u.atQuota:
		return fmt.Errorf("the storage is full (%s); delete objects until a tenth is free, or raise --storage-quota", u.Storage)
	}
	return nil
}

// usageCache holds the last measurement. Health checks read it, because a new measurement would block during a
// defragmentation.
type usageCache struct {
	mu   sync.Mutex
	last usage
}

func (c *usageCache) read() usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// measure measures the database and its volume, and caches the result.
func (m *Member) measure(server *etcdserver.EtcdServer) usage {
	database := server.Backend()
	volume, err := diskspace.At(m.options.Dir)
	if err != nil || !volume.Known { // don't refuse all writes just because the free space is unknown
		volume = diskspace.Space{Free: m.quota + growthReserve}
	}
	m.lastUsage.mu.Lock()
	defer m.lastUsage.mu.Unlock()
	m.lastUsage.last = m.lastUsage.last.next(status.Storage{
		UsedBytes: database.SizeInUse(), QuotaBytes: m.quota, FileBytes: database.Size(), VolumeFreeBytes: volume.Free,
		VolumeBytes: volume.Size,
	})
	return m.lastUsage.last
}

// Storage returns the database's size, its quota and the volume's free space, as they were last measured.
func (m *Member) Storage() status.Storage {
	storage := m.lastUsage.read().Storage
	storage.QuotaBytes = m.quota
	return storage
}
