package etcd

import (
	"context"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

// revisionJump is more than the lost members can have been ahead of the survivor.
const revisionJump = 1_000_000_000

// MakeSoleMember drops every other member from this member's data. It may be run again if it is interrupted.
//
// The others may have had writes that this one lacks. So the revision jumps
// past any that a client has seen, and counts as compacted: every watcher then relists.
func (m *Member) MakeSoleMember(ctx context.Context) error {
	m.options.ForceNewCluster = true
	etcd, err := m.start(ctx)
	m.options.ForceNewCluster = false
	if err != nil {
		return err
	}
	// A linearizable read returns only when the whole log has been applied.
	_, err = m.readIdentity(ctx)
	revision := etcd.Server.KV().Rev()
	etcd.Close()
	if err != nil {
		return err
	}
	database := backend.NewDefaultBackend(newLogger(), filepath.Join(m.options.Dir, "member", "snap", "db"))
	mvcc.SetScheduledCompact(database.BatchTx(), revision+revisionJump)
	database.ForceCommit()
	return database.Close()
}
