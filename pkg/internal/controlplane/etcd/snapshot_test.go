package etcd

import (
	"errors"
	"io"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestADownloadMayTakeHalfOfTheRoom(t *testing.T) {
	measured := func(used, free int64) usage {
		return usage{}.next(status.Storage{
			UsedBytes: used * mebibyte, FileBytes: used * mebibyte, QuotaBytes: 2000 * mebibyte, VolumeFreeBytes: free * mebibyte,
		})
	}
	for name, c := range map[string]struct{ used, free, mayGrowBy int64 }{
		"under the quota":    {1000, 5000, 500},
		"on a small volume":  {1000, 264, 100},
		"close to the quota": {1999, 5000, 16},
		"at the quota":       {2100, 5000, 200},
		"on a full volume":   {1000, 42, 16},
	} {
		t.Run(name, func(t *testing.T) {
			after := func(grown int64) error {
				return measured(c.used+grown, c.free-grown).checkGrowthSince(measured(c.used, c.free))
			}
			want.NoError(t, after(c.mayGrowBy))
			want.Error(t, after(c.mayGrowBy+1), "etcd can't reuse space during a download")
		})
	}
	t.Log("A save to the same volume doesn't end itself.")
	want.NoError(t, measured(1000, 20).checkGrowthSince(measured(1000, 900)))
}

func TestASlowDownloadEndsBeforeWritesAreRefused(t *testing.T) {
	m, server := startWithoutMaintenance(t)
	database, _, err := m.OpenDatabaseForDownload(t.Context())
	want.NoError(t, err)
	defer database.Close()
	for m.measure(server).UsedBytes < 10*mebibyte { // of 16
		_, err := server.Put(t.Context(), &etcdserverpb.PutRequest{Key: []byte("key"), Value: make([]byte, 128<<10)})
		want.NoError(t, err)
		server.Backend().ForceCommit()
	}
	want.Equal(t, m.measure(server).level(), spaceOK)
	localserver.Eventually(t, "the download to end", func() error {
		if _, err := database.Read(make([]byte, 1)); err == nil {
			return errors.New("it goes on")
		}
		return nil
	})
	_, err = io.ReadAll(database)
	want.Error(t, err, "etcd can't reuse space during a download")
}
