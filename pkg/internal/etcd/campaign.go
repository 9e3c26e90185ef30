package etcd

import (
	"context"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/raft/v3/raftpb"
)

// campaignIfAlone has a sole member elect itself now. It would wait for up to a second, as if for rivals.
// The message is the one by which a leader hands over, and raft ignores it while membership is still being applied.
func campaignIfAlone(ctx context.Context, server *etcdserver.EtcdServer) {
	if server.Lead() != 0 || len(server.Cluster().Members()) != 1 {
		return
	}
	self := uint64(server.MemberID())
	_ = server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &self, To: &self}) // or the timeout does it
}
