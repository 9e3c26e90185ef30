package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// Read returns a key's value and revision, or nil if it doesn't exist. The read is linearizable.
func (m *Member) Read(ctx context.Context, key string) (*mvccpb.KeyValue, error) {
	server, err := m.running()
	if err != nil {
		return nil, err
	}
	found, err := server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(key)})
	if len(found.GetKvs()) == 0 {
		return nil, err
	}
	return found.GetKvs()[0], err
}

// Replace writes a key if it was last written at modRevision, and reports whether it did. A modRevision of 0 means that
// the key must not exist. An existing key keeps its lease. Like a client's write, it is subject to the quota and to a pause.
func (m *Member) Replace(ctx context.Context, key string, modRevision int64, value []byte) (replaced bool, err error) {
	if _, err := m.running(); err != nil {
		return false, err
	}
	put := &etcdserverpb.PutRequest{Key: []byte(key), Value: value, IgnoreLease: modRevision != 0}
	response, err := m.Direct(nil).Txn(ctx, &etcdserverpb.TxnRequest{
		Compare: []*etcdserverpb.Compare{{
			Key: put.Key, Target: etcdserverpb.Compare_MOD, Result: etcdserverpb.Compare_EQUAL,
			TargetUnion: &etcdserverpb.Compare_ModRevision{ModRevision: modRevision},
		}},
		Success: []*etcdserverpb.RequestOp{{Request: &etcdserverpb.RequestOp_RequestPut{RequestPut: put}}},
	})
	return response.GetSucceeded(), err
}
