package etcd

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// compactedKey is where API servers learn how far etcd was compacted.
const compactedKey = "compact_rev_key"

// compactor drops history early when room runs out. The regular compaction is the API server's.
type compactor struct {
	server      *etcdserver.EtcdServer
	largeWrites sync.Locker
	pace
	// revision is from the round before, so watchers have had time to pass it.
	revision int64
	// leastUsed is since the last compaction. What lies above it may be history.
	leastUsed int64
}

func (c *compactor) tend(ctx context.Context, room room) error {
	revision := c.revision
	c.revision, c.leastUsed = c.server.KV().Rev(), min(c.leastUsed, room.UsedBytes)
	filling := room.UsedBytes > room.QuotaBytes/5*4 && room.UsedBytes-c.leastUsed > room.QuotaBytes/20
	if !filling && room.fullness() == roomy || revision == 0 || !c.due() {
		return nil
	}
	c.largeWrites.Lock()
	defer c.largeWrites.Unlock()
	began := time.Now()
	if _, err := c.server.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(compactedKey), Value: strconv.AppendInt(nil, revision, 10)}); err != nil {
		return err
	}
	_, err := c.server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: revision, Physical: true})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) { // another replica may have been first
		return err
	}
	c.leastUsed = room.UsedBytes
	c.rest(began, 10, 2*time.Second, time.Minute)
	return nil
}
