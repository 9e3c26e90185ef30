package etcd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// DatabaseFile returns the path of the database in etcd's data directory.
func DatabaseFile(dir string) string { return filepath.Join(dir, "member", "snap", "db") }

// Restore makes the member's data directory from an etcd snapshot, with this member as the only one.
// It fails unless the snapshot is sound, and holds the data of that identity.
func (m *Member) Restore(snapshotFile, identityID string, now time.Time) (err error) {
	found, err := inspect(snapshotFile)
	if err != nil {
		return fmt.Errorf("the database in the backup is damaged: %w\nUse another backup", err)
	}
	if found.identityID != identityID {
		return errors.New("the database in the backup is another cluster's than its identity\nUse another backup")
	}
	defer func() { // etcd's storage reports a full disk in no other way
		if cause := recover(); cause != nil {
			err = fmt.Errorf("preparing etcd's data: %v", cause)
		}
	}()
	err = snapshot.NewV3(zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic))).Restore(snapshot.RestoreConfig{
		SnapshotPath: snapshotFile, OutputDataDir: m.options.Dir, Name: m.options.Name,
		PeerURLs: []string{m.options.AdvertisePeerUrls[0].String()}, InitialCluster: m.options.InitialCluster,
		InitialClusterToken: rand.Text(), // so that no former member is taken for a peer
	})
	if err == nil {
		err = startAnew(DatabaseFile(m.options.Dir), restoredRevision(found.revision, now), found.notes)
	}
	if err != nil {
		return fmt.Errorf("preparing etcd's data: %w", err)
	}
	return nil
}

// restoredRevision exceeds any that clients have seen. A fixed jump wouldn't, once a backup
// is restored twice. So it is the time in microseconds, which no etcd's writes keep up with.
func restoredRevision(saved int64, now time.Time) int64 {
	if clock := now.UnixMicro(); clock > saved {
		return clock
	}
	return saved + revisionJump
}

// startAnew has everything before revision count as compacted, so that every
// watcher relists. It drops what was true only of the former members.
func startAnew(databaseFile string, revision int64, notes [][]byte) error {
	database, err := bbolt.Open(databaseFile, 0o600, &bbolt.Options{NoFreelistSync: true})
	if err != nil {
		return err
	}
	err = database.Update(func(tx *bbolt.Tx) error {
		errs := []error{tx.Bucket(schema.Meta.Name()).Put(schema.ScheduledCompactKeyName, mvcc.RevToBytes(mvcc.Revision{Main: revision}, mvcc.NewRevBytes()))}
		for _, note := range notes {
			errs = append(errs, tx.Bucket(schema.Key.Name()).Delete(note))
		}
		if tx.Bucket(schema.Alarm.Name()) != nil { // etcd makes it again
			errs = append(errs, tx.DeleteBucket(schema.Alarm.Name()))
		}
		return errors.Join(errs...)
	})
	return errors.Join(err, database.Close())
}
