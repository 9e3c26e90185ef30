package etcd

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"
)

// recordsPerCommit bounds the memory that a copy takes.
const recordsPerCommit = 256

// Foreign is a snapshot of an etcd that isn't Nacelle's. Its file is only read.
type Foreign struct {
	database *bbolt.DB
	revision int64
	// latest is where the present value of each key lies in the database.
	latest map[string][]byte
}

// OpenForeign opens what `etcdctl snapshot save` wrote, after checking all of it.
func OpenForeign(path string) (*Foreign, error) {
	if err := checkAppendedHash(path); err != nil {
		return nil, err
	}
	found, err := inspect(path)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w\nSave the snapshot again", path, err)
	}
	f := &Foreign{revision: found.revision, latest: map[string][]byte{}}
	if f.database, err = bbolt.Open(path, 0o400, &bbolt.Options{ReadOnly: true}); err != nil {
		return nil, err
	}
	err = f.database.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(schema.Key.Name()).ForEach(func(place, stored []byte) error {
			var record mvccpb.KeyValue
			err := proto.Unmarshal(stored, &record)
			if f.latest[string(record.GetKey())] = bytes.Clone(place); mvcc.IsTombstone(place) {
				delete(f.latest, string(record.GetKey()))
			}
			return err
		})
	})
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// checkAppendedHash also refuses a copy of a member's own file, which can lack writes that are only in etcd's log.
func checkAppendedHash(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size()%512 != sha256.Size {
		return fmt.Errorf("%s is not a whole etcd snapshot\nName the file that `etcdctl snapshot save` wrote", path)
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, info.Size()-sha256.Size); err != nil {
		return err
	}
	appended, err := io.ReadAll(file)
	if err == nil && !bytes.Equal(appended, hash.Sum(nil)) {
		err = fmt.Errorf("%s is damaged: its checksum is wrong\nSave the snapshot again", path)
	}
	return err
}

// Close releases the file.
func (f *Foreign) Close() error { return f.database.Close() }

// Get returns the key's value, or nil.
func (f *Foreign) Get(key string) ([]byte, error) {
	place, exists := f.latest[key]
	if !exists {
		return nil, nil
	}
	var record mvccpb.KeyValue
	err := f.database.View(func(tx *bbolt.Tx) error { return proto.Unmarshal(tx.Bucket(schema.Key.Name()).Get(place), &record) })
	return record.GetValue(), err
}

// Keys returns those with a prefix, in order.
func (f *Foreign) Keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.latest)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// Rewrite returns a key's new value, or nil to leave the key out.
type Rewrite func(key string, value []byte) ([]byte, error)

// Convert makes an empty file the database of that identity. The file gets only each key's
// present value as rewritten, so that no former value lingers in its history or free pages.
func (f *Foreign) Convert(emptyFile *os.File, identityID string, rewrite Rewrite) (size int64, err error) {
	target, err := bbolt.Open(emptyFile.Name(), 0o600, &bbolt.Options{NoSync: true})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	// Without a name, nothing of it outlasts a kill.
	if err := os.Remove(emptyFile.Name()); err != nil {
		return 0, err
	}
	err = f.database.View(func(source *bbolt.Tx) error {
		if err := target.Update(func(tx *bbolt.Tx) error { return f.begin(source, tx, identityID) }); err != nil {
			return err
		}
		delete(f.latest, identityKey)
		for places := range slices.Chunk(slices.SortedFunc(maps.Values(f.latest), bytes.Compare), recordsPerCommit) {
			if err := target.Update(func(tx *bbolt.Tx) error { return copyRecords(source, tx, places, rewrite) }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	err = target.View(func(tx *bbolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return size, err
}

// begin copies what is true of the data. The members, alarms and users of the other etcd stay behind.
func (f *Foreign) begin(source, target *bbolt.Tx, identityID string) error {
	for _, name := range [][]byte{schema.Meta.Name(), schema.Lease.Name(), schema.Cluster.Name()} {
		bucket, err := target.CreateBucket(name)
		if err == nil && source.Bucket(name) != nil {
			err = source.Bucket(name).ForEach(bucket.Put)
		}
		if err != nil {
			return err
		}
	}
	keys, err := target.CreateBucket(schema.Key.Name())
	if err != nil {
		return err
	}
	next := f.revision + 1
	stored, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte(identityKey), Value: []byte(identityID), CreateRevision: next, ModRevision: next, Version: 1})
	if err != nil {
		return err
	}
	return keys.Put(mvcc.RevToBytes(mvcc.Revision{Main: next}, mvcc.NewRevBytes()), stored)
}

func copyRecords(source, target *bbolt.Tx, places [][]byte, rewrite Rewrite) error {
	from, to := source.Bucket(schema.Key.Name()), target.Bucket(schema.Key.Name())
	to.FillPercent = 0.9 // as etcd's, since they come in order
	for _, place := range places {
		var record mvccpb.KeyValue
		err := proto.Unmarshal(from.Get(place), &record)
		if err == nil && len(record.GetValue()) > 0 {
			if record.Value, err = rewrite(string(record.GetKey()), record.GetValue()); err == nil && record.GetValue() == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		stored, err := proto.Marshal(&record)
		if err := errors.Join(err, to.Put(place, stored)); err != nil {
			return err
		}
	}
	return nil
}
