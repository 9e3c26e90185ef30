package etcd

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// claim is a key that one member holds at a time. It lapses, since its holder may never return.
type claim struct {
	server      *etcdserver.EtcdServer
	key, holder string
}

// lease returns the claim's lease if this member holds it, also from before a restart, and otherwise 0.
func (c claim) lease(ctx context.Context) int64 {
	found, err := c.server.KV().Range(ctx, []byte(c.key), nil, mvcc.RangeOptions{})
	if err != nil || len(found.KVs) == 0 || string(found.KVs[0].GetValue()) != c.holder {
		return 0
	}
	return found.KVs[0].GetLease()
}

// take reports false if the claim is held already.
func (c claim) take(ctx context.Context, lapse time.Duration) (bool, error) {
	lease, err := c.server.LeaseGrant(ctx, &etcdserverpb.LeaseGrantRequest{TTL: int64(lapse.Seconds())})
	if err != nil {
		return false, err
	}
	put := &etcdserverpb.PutRequest{Key: []byte(c.key), Value: []byte(c.holder), Lease: lease.GetID()}
	answer, err := c.server.Txn(ctx, &etcdserverpb.TxnRequest{
		Compare: []*etcdserverpb.Compare{{Key: put.Key, Target: etcdserverpb.Compare_VERSION, TargetUnion: &etcdserverpb.Compare_Version{}}},
		Success: []*etcdserverpb.RequestOp{{Request: &etcdserverpb.RequestOp_RequestPut{RequestPut: put}}},
	})
	if err == nil && !answer.GetSucceeded() {
		_, err = c.server.LeaseRevoke(ctx, &etcdserverpb.LeaseRevokeRequest{ID: put.Lease})
	}
	return answer.GetSucceeded(), err
}

func (c claim) release(ctx context.Context) (err error) {
	if lease := c.lease(ctx); lease != 0 {
		_, err = c.server.LeaseRevoke(ctx, &etcdserverpb.LeaseRevokeRequest{ID: lease})
	}
	return err
}
