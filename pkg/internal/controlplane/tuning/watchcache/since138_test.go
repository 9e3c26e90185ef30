//go:build kubernetes1.38

package watchcache

import (
	"context"
	"testing"

	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	suite "k8s.io/apiserver/pkg/storage/testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// newStore returns upstream's etcd storage.
func (f *fixture) newStore(t *testing.T, compactor etcd3.Compactor, c Config, leases etcd3.LeaseManagerConfig) storage.Interface {
	t.Helper()
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(f.client, compactor, c.Codec, c.New, c.NewList, nil, c.Prefix, c.ResourcePrefix, c.Resource, f.transformer,
		leases, etcd3.NewDefaultDecoder(c.Codec, versioner), versioner)
	want.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

func (f *fixture) UnderlyingStorage() storage.Interface { return f.config.Storage }

var testsOfThisMinor = map[string]suiteTest{
	"Get": func(ctx context.Context, t *testing.T, f *fixture) {
		f.client.Lease = longLeases{f.client.Lease}
		suite.RunTestGet(ctx, t, f, f.increaseRevision)
	},
	"WatchDeleteEventObjectHaveLatestRV": func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchDeleteEventObjectHaveLatestRV(ctx, t, f, true, false, nil)
	},
	"DeleteOnce": func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestDeleteOnce(ctx, t, f, "/registry", f.config.Codec)
	},
	"UpdateOnce": func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestUpdateOnce(ctx, t, f, "/registry", f.config.Codec)
	},
	"OptimisticConcurrency": func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestOptimisticConcurrency(ctx, t, f, false, f.lists)
	},
	"WatchMultiKeyTransaction": func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchMultiKeyTransaction(ctx, t, f, f.client.Client)
	},
}
