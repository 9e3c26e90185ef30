package etcd

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// startBare runs a member without its upkeep.
func startBare(t *testing.T) (*Member, *etcdserver.EtcdServer) {
	t.Parallel()
	m, err := New(Config{Dir: t.TempDir(), QuotaBytes: 16 * mebibyte})
	want.NoError(t, err)
	etcd, err := m.start(t.Context())
	want.NoError(t, err)
	t.Cleanup(etcd.Close)
	return m, etcd.Server
}

func overwrite(t *testing.T, server *etcdserver.EtcdServer, mebibytes int) (err error) {
	for range mebibytes {
		_, putErr := server.Put(t.Context(), &etcdserverpb.PutRequest{Key: []byte("key"), Value: make([]byte, mebibyte)})
		err = errors.Join(err, putErr)
	}
	return err
}

func TestAnInheritedAlarmIsCleared(t *testing.T) {
	m, server := startBare(t)
	_, err := server.Alarm(t.Context(), &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: 7, Alarm: etcdserverpb.AlarmType_NOSPACE})
	want.NoError(t, err)
	want.Error(t, overwrite(t, server, 1), "no space")
	m.startUpkeep(server)
	localserver.Eventually(t, "a write", func() error { return overwrite(t, server, 1) })
}

func TestTheLogIsTrimmedBySize(t *testing.T) {
	m, server := startBare(t)
	want.NoError(t, overwrite(t, server, 70))
	want.NoError(t, (&logTrimmer{server: server, mostEntries: 5000}).tend())
	if kept := server.Cfg.SnapshotCatchUpEntries; kept < 15 || kept > 40 {
		t.Errorf("%d entries of a mebibyte are kept in memory, want those of one or two segments", kept)
	}
	want.NoError(t, overwrite(t, server, 1))
	localserver.Eventually(t, "the raft snapshot that frees the older segments", func() error {
		if found, _ := filepath.Glob(filepath.Join(m.options.Dir, "member/snap/*.snap")); len(found) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
}

func TestDefragmentationWaitsForItsTurnAndForSnapshots(t *testing.T) {
	m, server := startBare(t)
	ctx := t.Context()
	want.NoError(t, overwrite(t, server, 12))
	_, err := server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: server.KV().Rev(), Physical: true})
	want.NoError(t, err)
	other := claim{server, "turn", "other"}
	localserver.Eventually(t, "pages to be free", func() error {
		_, err := other.take(ctx, time.Hour) // pages are freed by the next commit
		if server.Backend().ForceCommit(); err == nil && m.measure(server).freePages() < 8*mebibyte {
			err = errors.New("too few are")
		}
		return err
	})
	shrunk := func() error {
		err := (&defragmenter{member: m, server: server, turn: claim{server, "turn", "own"}}).tend(ctx)
		if size := server.Backend().Size(); err == nil && size > 6*mebibyte {
			err = fmt.Errorf("the file still has %d bytes", size)
		}
		return err
	}
	want.Error(t, shrunk(), "the file still has")

	want.NoError(t, other.release(ctx))
	snapshot := server.Backend().Snapshot()
	want.Error(t, shrunk(), "a snapshot is being read")
	want.NoError(t, snapshot.Close())
	localserver.Eventually(t, "the file to shrink", shrunk)
	taken, err := other.take(ctx, time.Hour)
	want.NoError(t, err)
	want.Equal(t, taken, true)
}
