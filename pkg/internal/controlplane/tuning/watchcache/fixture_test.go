package watchcache

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/apitesting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage/etcd3"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/utils/clock"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const patience = time.Minute

// fixture is a Cache of upstream's example pods, on a real etcd.
type fixture struct {
	*Cache
	db          *faultyDatabase
	client      *kubernetes.Client
	lists       *storagetesting.KubernetesRecorder
	transformer *swappableTransformer
}

// faultyDatabase is a real database that counts the values that are read, and can miss changes.
type faultyDatabase struct {
	Database
	reads atomic.Int64
	// missing makes Follow drop the next changes and fail, as for a replica that has caught up from a snapshot.
	missing atomic.Bool
}

func (d *faultyDatabase) Follow(ctx context.Context, after int64, changed func([]*mvccpb.Event)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := d.Database.Follow(ctx, after, func(changes []*mvccpb.Event) {
		if d.missing.Swap(false) {
			fail(rpctypes.ErrCompacted)
		}
		if ctx.Err() == nil {
			changed(changes)
		}
	})
	return cmp.Or(context.Cause(ctx), err)
}

func (d *faultyDatabase) Value(ctx context.Context, key string, modRevision int64) ([]byte, error) {
	d.reads.Add(1)
	return d.Database.Value(ctx, key, modRevision)
}

type swappableTransformer struct {
	current atomic.Pointer[value.Transformer]
}

func (s *swappableTransformer) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	return (*s.current.Load()).TransformFromStorage(ctx, data, key)
}

func (s *swappableTransformer) TransformToStorage(ctx context.Context, data []byte, key value.Context) ([]byte, error) {
	return (*s.current.Load()).TransformToStorage(ctx, data, key)
}

// startEtcd starts a server that listens only on Unix sockets, and returns its data and a client.
func startEtcd(t *testing.T) (*etcd.Local, *kubernetes.Client) {
	t.Helper()
	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.TickMs, config.ElectionMs = t.TempDir(), true, 10, 100
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	socket := url.URL{Scheme: "unix", Path: filepath.Join(shortTempDir(t), "etcd")}
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls = []url.URL{socket}, []url.URL{socket}, nil
	server, err := embed.StartEtcd(config)
	want.NoError(t, err)
	t.Cleanup(server.Close)
	<-server.Server.ReadyNotify()
	client, err := kubernetes.New(clientv3.Config{Endpoints: []string{socket.String()}, Logger: zap.NewNop()})
	want.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return etcd.NewLocal(server.Server), client
}

func newFixture(t *testing.T, memoryLimit int64) *fixture {
	t.Helper()
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	want.NoError(t, example.AddToScheme(scheme))
	want.NoError(t, examplev1.AddToScheme(scheme))
	local, client := startEtcd(t)
	f := &fixture{db: &faultyDatabase{Database: local}, client: client, transformer: &swappableTransformer{}}
	f.lists = storagetesting.NewKubernetesRecorder(client.Kubernetes)
	client.KV, client.Kubernetes = f.recordReads(client.KV), f.lists
	f.setTransformer(storagetesting.NewPrefixTransformer([]byte("test!"), false))
	feed, err := NewFeed(t.Context(), f.db, memoryLimit)
	want.NoError(t, err)
	f.Cache = f.newCache(t, feed, Config{
		Resource: example.Resource("pods"), ResourcePrefix: "/pods/", Attributes: podAttributes,
		Codec:   apitesting.TestCodec(serializer.NewCodecFactory(scheme), examplev1.SchemeGroupVersion),
		New:     func() runtime.Object { return &example.Pod{} },
		NewList: func() runtime.Object { return &example.PodList{} },
	})
	return f
}

// newCache completes a Config with upstream's storage, and returns its Cache.
func (f *fixture) newCache(t *testing.T, feed *Feed, config Config) *Cache {
	t.Helper()
	// The history outlasts any test, however slow the machine is.
	config.Prefix, config.Transformer, config.History = "/registry", f.transformer, 24*time.Hour
	compactor := etcd3.NewCompactor(f.client.Client, 0, clock.RealClock{}, nil)
	t.Cleanup(compactor.Stop)
	config.Storage = f.newStore(t, compactor, config, etcd3.LeaseManagerConfig{ReuseDurationSeconds: 1, MaxObjectCount: 1000})
	cache, err := feed.NewCache(config)
	want.NoError(t, err)
	t.Cleanup(cache.Stop)
	return cache
}

func podAttributes(object runtime.Object) (labels.Set, fields.Set, error) {
	pod := object.(*example.Pod)
	return pod.Labels, fields.Set{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "spec.nodeName": pod.Spec.NodeName,
		"spec.restartPolicy": string(pod.Spec.RestartPolicy), "status.phase": string(pod.Status.Phase),
	}, nil
}

func (f *fixture) setTransformer(transformer value.Transformer) {
	f.transformer.current.Store(&transformer)
}

// UpdatePrefixTransformer implements storagetesting.InterfaceWithPrefixTransformer.
func (f *fixture) UpdatePrefixTransformer(modify storagetesting.PrefixTransformerModifier) func() {
	original := (*f.transformer.current.Load()).(*storagetesting.PrefixTransformer)
	duplicate := *original
	f.setTransformer(modify(&duplicate))
	return func() { f.setTransformer(original) }
}

func (f *fixture) increaseRevision(ctx context.Context, t *testing.T) int64 {
	response, err := f.client.Put(ctx, "other", "")
	want.NoError(t, err)
	return response.Header.Revision
}

// compact compacts etcd as the API server does, which takes one revision.
func (f *fixture) compact(ctx context.Context, t *testing.T, resourceVersion string) {
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	want.NoError(t, err)
	_, err = f.client.Put(ctx, "compact_rev_key", resourceVersion)
	want.NoError(t, err)
	_, err = f.client.Compact(ctx, revision, clientv3.WithCompactPhysical())
	want.NoError(t, err)
	eventually(t, "the storage to learn of the compaction", func() bool { return f.CompactRevision() == revision })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	check := func(context.Context) (bool, error) { return holds(), nil }
	if err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, patience, true, check); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

// shortTempDir returns a directory whose path is short enough for a socket, which that of t.TempDir may not be.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "etcd")
	want.NoError(t, err)
	t.Cleanup(func() { want.NoError(t, os.RemoveAll(dir)) })
	return dir
}
