package stock

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// Machine is where a control plane runs.
type Machine interface {
	ReadFile(path string) []byte
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Snapshot returns what `etcdctl snapshot save` would write.
func (c ControlPlane) Snapshot(t testing.TB, on Machine) []byte {
	t.Helper()
	client := c.EtcdClient(t, on)
	defer client.Close()
	response, err := client.SnapshotWithVersion(t.Context())
	want.NoError(t, err)
	defer response.Snapshot.Close()
	snapshot, err := io.ReadAll(response.Snapshot)
	want.NoError(t, err)
	return snapshot
}

// EtcdClient returns a client of the control plane's etcd, which the caller must close.
func (c ControlPlane) EtcdClient(t testing.TB, on Machine) *clientv3.Client {
	t.Helper()
	credential, err := tls.X509KeyPair(on.ReadFile(c.path("pki/apiserver-etcd-client.crt")),
		on.ReadFile(c.path("pki/apiserver-etcd-client.key")))
	want.NoError(t, err)
	cas, err := certutil.NewPoolFromBytes(on.ReadFile(c.path("pki/etcd/ca.crt")))
	want.NoError(t, err)
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{fmt.Sprint("https://127.0.0.1:", c.EtcdPort)},
		TLS:       &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{credential}, RootCAs: cas},
		Logger:    zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return on.DialContext(ctx, "tcp", address)
		})},
	})
	want.NoError(t, err)
	return client
}
