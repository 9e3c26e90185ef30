package etcd

import (
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// newClientServer serves gRPC alone. embed's own TLS listener would put it
// behind an HTTP server, which is slower and can starve watches.
func newClientServer(server *etcdserver.EtcdServer, run rundir.Dir) *grpc.Server {
	return v3rpc.Server(server, run.EtcdServerTLS(), nil,
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: embed.DefaultGRPCKeepAliveMinTime}),
		grpc.ConnectionTimeout(10*time.Second))
}
