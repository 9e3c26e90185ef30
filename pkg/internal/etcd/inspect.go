package etcd

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// contents is what a restore must know of a snapshot.
type contents struct {
	revision   int64
	identityID string
	// notes are the revisions of the snapshot note, as the database names them.
	notes [][]byte
}

// inspect reads every record of a snapshot. A backup's checksums don't show that it was sound when it was saved.
func inspect(snapshotFile string) (found contents, err error) {
	// bbolt trusts its file, and panics or faults on a bad one.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%.200s", fmt.Sprint(cause))
		}
	}()
	database, err := bbolt.Open(snapshotFile, 0o400, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return found, err
	}
	defer database.Close()
	err = database.View(func(tx *bbolt.Tx) error {
		if tx.Bucket(schema.Key.Name()) == nil || tx.Bucket(schema.Meta.Name()) == nil {
			return errors.New("it is not etcd's")
		}
		// This goes first, since Check reads in goroutines whose panics can't all be caught.
		problem := tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(key, value []byte) error { return found.add(name, key, value) })
		})
		if problem != nil {
			return problem
		}
		for err := range tx.Check() {
			problem = cmp.Or(problem, fmt.Errorf("%.200s", err.Error()))
		}
		return problem
	})
	return found, err
}

func (c *contents) add(bucket, key, value []byte) error {
	switch {
	case bytes.Equal(bucket, schema.Key.Name()):
		c.revision = max(c.revision, mvcc.BytesToRev(key).Main)
		var record mvccpb.KeyValue
		if err := proto.Unmarshal(value, &record); err != nil {
			return err
		}
		switch string(record.GetKey()) {
		case identityKey:
			c.identityID = string(record.GetValue())
		case snapshotNoteKey:
			c.notes = append(c.notes, bytes.Clone(key))
		}
	case bytes.Equal(bucket, schema.Meta.Name()) && (bytes.Equal(key, schema.ScheduledCompactKeyName) || bytes.Equal(key, schema.FinishedCompactKeyName)):
		c.revision = max(c.revision, mvcc.BytesToRev(value).Main)
	}
	return nil
}
