package etcd

import (
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// newClientServer returns the gRPC server for etcd's clients. The TLS listener of etcd's embed package isn't used,
// because it puts gRPC behind an HTTP server, which is slower and can starve watches.
func (m *Member) newClientServer(server *etcdserver.EtcdServer) *grpc.Server {
	return v3rpc.Server(server, m.run.EtcdServerTLS(), m.enforceQuota(server),
		grpc.ChainUnaryInterceptor(m.applyCallback.postponeDuringStatus),
		grpc.ChainStreamInterceptor(m.watches.track),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: embed.DefaultGRPCKeepAliveMinTime}),
		grpc.ConnectionTimeout(10*time.Second))
}
