package etcd

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/memory"
)

const shortOfMemoryPrefix = "/nacelle/short-of-memory/"

// memoryRelief frees what it can when memory is short, and tells the other
// replicas: each holds every object, whichever of them took the write.
type memoryRelief struct {
	member *Member
	notice claim
	pace
}

func (r *memoryRelief) tend(ctx context.Context) error {
	r.hearOthers(ctx)
	if memory.Short() && r.due() {
		// The figure may include requests that have ended, and an idle process seldom collects.
		began := time.Now()
		runtime.GC()
		r.rest(began, 10, 2*time.Second, 10*time.Second)
		// Just under the line, the requests in flight would go on being refused for their own sake.
		if memory.Live() > memory.Limit()/100*45 && r.member.watches.expireHeaviest(memory.Limit()/32) {
			logging.Log().Info("Memory is short; dropping a cache's history, so its watchers list again")
		}
	}
	if !memory.Short() {
		return r.notice.release(ctx)
	}
	if r.notice.lease(ctx) != 0 || len(r.member.Peers()) == 1 {
		return nil
	}
	_, err := r.notice.take(ctx, time.Minute)
	return err
}

func (r *memoryRelief) hearOthers(ctx context.Context) {
	notices, err := r.notice.server.KV().Range(ctx, []byte(shortOfMemoryPrefix), []byte(shortOfMemoryPrefix+"\xff"), mvcc.RangeOptions{})
	if err != nil {
		return
	}
	var other *string
	for _, notice := range notices.KVs {
		if name := string(notice.GetValue()); name != r.notice.holder {
			other = &name
		}
	}
	r.member.shortReplica.Store(other)
}

// MemoryShortage says why no more objects fit into this replica's memory or another's, or returns nil.
func (m *Member) MemoryShortage() error {
	const advice = "if this lasts, delete objects or raise the memory limit"
	if memory.Short() {
		return fmt.Errorf("memory is short (%d MiB of %d MiB in use); %s", memory.Live()/mebibyte, memory.Limit()/mebibyte, advice)
	}
	if name := m.shortReplica.Load(); name != nil {
		return fmt.Errorf("memory is short on %s; %s", *name, advice)
	}
	return nil
}
