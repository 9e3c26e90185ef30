package apiserver

import (
	_ "unsafe" // for go:linkname

	"go.uber.org/zap"
	_ "k8s.io/apiserver/pkg/storage/storagebackend/factory" // defines the variable
)

// etcdClientLogger is upstream's, and writes JSON straight to stderr for each
// cancelled request. There is no exported way to replace or silence it.
//
//go:linkname etcdClientLogger k8s.io/apiserver/pkg/storage/storagebackend/factory.etcd3ClientLogger
var etcdClientLogger *zap.Logger
