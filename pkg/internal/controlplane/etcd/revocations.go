package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// RevocationsKey holds the list of users' revoked certificates. It is outside /registry, so no user can change it through
// the Kubernetes API, and a release that doesn't know it leaves it alone.
const RevocationsKey = "/nacelle/revocations"

// FollowKey calls changed with this member's copy of a key, or with nil if there is none, and then with each new value.
// It needs no quorum. It returns when ctx ends or the member stops.
func (m *Member) FollowKey(ctx context.Context, key string, changed func(*mvccpb.KeyValue)) error {
	for {
		if err := m.followUntilCompacted(ctx, []byte(key), changed); err != nil {
			return err
		}
	}
}

// followUntilCompacted returns nil when its watch has fallen behind a compaction, as it may when the member catches up
// from the leader's snapshot.
func (m *Member) followUntilCompacted(ctx context.Context, key []byte, changed func(*mvccpb.KeyValue)) error {
	server, err := m.running()
	if err != nil {
		return err
	}
	found, err := server.Range(ctx, &etcdserverpb.RangeRequest{Key: key, Serializable: true})
	if err != nil {
		return err
	}
	stream := server.KV().NewWatchStream()
	defer stream.Close()
	if _, err := stream.Watch(ctx, 0, key, nil, found.GetHeader().GetRevision()+1); err != nil {
		return err
	}
	var current *mvccpb.KeyValue
	if len(found.GetKvs()) > 0 {
		current = found.GetKvs()[0]
	}
	changed(current)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-server.StoppingNotify():
			return rpctypes.ErrStopped
		case response := <-stream.Chan():
			if response.CompactRevision != 0 {
				return nil
			}
			for _, event := range response.Events {
				changed(event.GetKv())
			}
		}
	}
}
