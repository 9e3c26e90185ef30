package etcd

import (
	"context"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
)

const (
	objectsFrom, objectsTo = "/registry/", "/registry0"
	censusPage             = 16
)

// census knows the size of every object, so that a request's cost is known before anything is read.
type census struct {
	mu      sync.Mutex
	objects map[string]int64
	folders map[string]folder
}

// folder sums the objects under a prefix that ends in a slash. largest shrinks only when it is emptied.
type folder struct{ total, largest int64 }

// Size returns the bytes stored under a prefix that ends in a slash, and a bound
// on the largest object's. For any other key both are its own. Without a memory limit they are 0.
func (m *Member) Size(key string) (total, largest int64) { return m.census.size(key) }

func (c *census) size(key string) (total, largest int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size, found := c.objects[key]; found {
		return size, size
	}
	return c.folders[key].total, c.folders[key].largest
}

func (c *census) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.objects, c.folders = map[string]int64{}, map[string]folder{}
}

// record takes a deletion as an empty value.
func (c *census) record(object *mvccpb.KeyValue) {
	key, size := string(object.GetKey()), int64(len(object.GetValue()))
	c.mu.Lock()
	defer c.mu.Unlock()
	growth := size - c.objects[key]
	if c.objects[key] = size; size == 0 {
		delete(c.objects, key)
	}
	for i := len(objectsFrom); i < len(key); i++ {
		if key[i] != '/' {
			continue
		}
		prefix := key[:i+1]
		sum := folder{c.folders[prefix].total + growth, max(c.folders[prefix].largest, size)}
		if c.folders[prefix] = sum; sum.total == 0 {
			delete(c.folders, prefix)
		}
	}
}

// keep counts anew whenever compaction overtakes it.
func (c *census) keep(ctx context.Context, server *etcdserver.EtcdServer) {
	for {
		c.reset()
		if revision := server.KV().Rev(); c.count(ctx, server.KV()) == nil {
			c.follow(ctx, server.KV(), revision+1)
		}
		if !lifecycle.Sleep(ctx, upkeepPeriod) {
			return
		}
	}
}

// count reads each page at the latest revision, which can't be compacted. follow then replays what changed meanwhile.
func (c *census) count(ctx context.Context, store mvcc.KV) error {
	for from := objectsFrom; ctx.Err() == nil; {
		page, err := store.Range(ctx, []byte(from), []byte(objectsTo), mvcc.RangeOptions{Limit: censusPage})
		if err != nil || len(page.KVs) == 0 {
			return err
		}
		for _, object := range page.KVs {
			c.record(object)
			from = string(object.GetKey()) + "\x00"
		}
	}
	return ctx.Err()
}

func (c *census) follow(ctx context.Context, store mvcc.WatchableKV, revision int64) {
	stream := store.NewWatchStream()
	defer stream.Close()
	if _, err := stream.Watch(ctx, 0, []byte(objectsFrom), []byte(objectsTo), revision); err != nil {
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case changes := <-stream.Chan():
			if changes.CompactRevision != 0 {
				return
			}
			for _, change := range changes.Events {
				c.record(change.GetKv())
			}
		}
	}
}
