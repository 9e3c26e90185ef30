package etcd

import (
	"crypto/tls"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// newClientServer serves gRPC alone. embed's own TLS listener would put it
// behind an HTTP server, which is slower and can starve watches.
func newClientServer(server *etcdserver.EtcdServer, run rundir.Dir) *grpc.Server {
	perHandshake := &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return loadServerTLS(run) },
	}
	return v3rpc.Server(server, perHandshake, nil,
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: embed.DefaultGRPCKeepAliveMinTime}),
		grpc.ConnectionTimeout(10*time.Second))
}

func loadServerTLS(run rundir.Dir) (*tls.Config, error) {
	leaf, err := tls.LoadX509KeyPair(run.Path(rundir.EtcdServer), run.Path(rundir.EtcdServer))
	if err != nil {
		return nil, err
	}
	cas, err := certutil.NewPool(run.Path(rundir.EtcdCAs))
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{leaf},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    cas,
	}, nil
}
