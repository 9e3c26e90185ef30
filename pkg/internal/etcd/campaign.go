package etcd

import (
	"context"
	"expvar"

	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// campaignIfAlone has a sole member elect itself now. It would wait for up to a second, as if for rivals.
// The message is the one by which a leader hands over.
func campaignIfAlone(ctx context.Context, server *etcdserver.EtcdServer) {
	if server.Lead() != 0 || len(server.Cluster().Members()) != 1 || !raftKnowsAllIsApplied() {
		return
	}
	self := uint64(server.MemberID())
	_ = server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &self, To: &self}) // or the timeout does it
}

// raftKnowsAllIsApplied must hold first. A campaign reads the entries that raft takes for unapplied, and
// panics if etcd has already applied and trimmed them. etcd shows raft's view only as this variable.
func raftKnowsAllIsApplied() bool {
	published, exists := expvar.Get("raft.status").(expvar.Func)
	if !exists {
		return false
	}
	status, known := published().(raft.Status)
	return known && status.Applied > 0 && status.Applied >= status.GetCommit()
}
