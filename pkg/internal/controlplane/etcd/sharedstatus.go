package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

// The replica that takes the backups or runs the controllers publishes their status under these keys, for the other
// replicas to read. The keys are outside /registry, so a tenant's administrator can't reach them through the API.
const (
	backupStatusKey     = "/nacelle/snapshots"
	controllerStatusKey = "/nacelle/controllers"
)

// VerificationKey holds the record of the backups' verifications. Any replica may write it, with Replace.
const VerificationKey = "/nacelle/verification"

// ReadVerification returns this member's copy of VerificationKey's value, or nil if there is none.
func (m *Member) ReadVerification(ctx context.Context) ([]byte, error) {
	return m.readStatus(ctx, VerificationKey)
}

// ReadBackupStatus returns this member's copy of the status of scheduled backups, or nil if there is none.
func (m *Member) ReadBackupStatus(ctx context.Context) ([]byte, error) {
	return m.readStatus(ctx, backupStatusKey)
}

// WriteBackupStatus publishes the status of scheduled backups to all members.
func (m *Member) WriteBackupStatus(ctx context.Context, value []byte) error {
	return m.writeStatus(ctx, backupStatusKey, value)
}

// ReadControllerStatus returns this member's copy of the status of the scheduler and the controllers, or nil if there is
// none.
func (m *Member) ReadControllerStatus(ctx context.Context) ([]byte, error) {
	return m.readStatus(ctx, controllerStatusKey)
}

// WriteControllerStatus publishes the status of the scheduler and the controllers to all members.
func (m *Member) WriteControllerStatus(ctx context.Context, value []byte) error {
	return m.writeStatus(ctx, controllerStatusKey, value)
}

// readStatus reads the key from this member's own database. The read works without a quorum, and may be stale.
func (m *Member) readStatus(ctx context.Context, key string) ([]byte, error) {
	server, err := m.running()
	if err != nil {
		return nil, err
	}
	found, err := server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(key), Serializable: true})
	if len(found.GetKvs()) == 0 {
		return nil, err
	}
	return found.GetKvs()[0].GetValue(), err
}

func (m *Member) writeStatus(ctx context.Context, key string, value []byte) error {
	server, err := m.running()
	if err == nil {
		_, err = server.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(key), Value: value})
	}
	return err
}
