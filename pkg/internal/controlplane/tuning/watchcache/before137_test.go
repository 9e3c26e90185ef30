//go:build kubernetes1.36

package watchcache

import (
	clientv3 "go.etcd.io/etcd/client/v3"
	suite "k8s.io/apiserver/pkg/storage/testing"
)

func (*fixture) recordReads(kv clientv3.KV) clientv3.KV { return suite.NewKVRecorder(kv) }
