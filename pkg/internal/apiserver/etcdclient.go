package apiserver

import (
	"context"
	"sync"
	_ "unsafe" // for go:linkname

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"k8s.io/apiserver/pkg/storage"
	etcdfeature "k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	_ "k8s.io/apiserver/pkg/storage/storagebackend/factory" // defines the variable
)

// newEtcdClient is upstream's, which opens a connection for each resource and each CRD.
//
//go:linkname newEtcdClient k8s.io/apiserver/pkg/storage/storagebackend/factory.newETCD3Client
var newEtcdClient func(storagebackend.TransportConfig) (*kubernetes.Client, error)

// shareEtcdConnection has them all use one, and lets shorten take requests off it.
func shareEtcdConnection(shorten func(etcdserverpb.KVClient) etcdserverpb.KVClient) {
	connect := newEtcdClient
	var mu sync.Mutex
	var shared *clientv3.Client
	newEtcdClient = func(transport storagebackend.TransportConfig) (*kubernetes.Client, error) {
		mu.Lock()
		defer mu.Unlock()
		if shared == nil {
			connected, err := connect(transport)
			if err != nil {
				return nil, err
			}
			shared = connected.Client
			// The others have no endpoints to check, and lists come from the cache only once this has passed.
			etcdfeature.DefaultFeatureSupportChecker.CheckClient(shared.Ctx(), shared, storage.RequestWatchProgress)
		}
		own := clientv3.NewCtxClient(context.Background())
		own.KV = clientv3.NewKVFromKVClient(shorten(clientv3.RetryKVClient(shared)), shared)
		// etcd answers a request for progress only when all watches of a stream have caught up, so each gets its own.
		own.Watcher, own.Lease, own.Maintenance = clientv3.NewWatcher(shared), clientv3.NewLease(shared), shared.Maintenance
		client := &kubernetes.Client{Client: own}
		client.Kubernetes = client
		return client, nil
	}
}
