package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

// snapshotNoteKey is where the replica that takes backups tells the others how that goes. No tenant's admin can reach it.
const snapshotNoteKey = "/nacelle/snapshots"

// ReadSnapshotNote returns what this member last heard, or nil.
func (m *Member) ReadSnapshotNote(ctx context.Context) ([]byte, error) {
	server, err := m.running()
	if err != nil {
		return nil, err
	}
	found, err := server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(snapshotNoteKey), Serializable: true})
	if len(found.GetKvs()) == 0 {
		return nil, err
	}
	return found.GetKvs()[0].GetValue(), err
}

// WriteSnapshotNote replaces the note.
func (m *Member) WriteSnapshotNote(ctx context.Context, note []byte) error {
	server, err := m.running()
	if err == nil {
		_, err = server.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(snapshotNoteKey), Value: note})
	}
	return err
}
