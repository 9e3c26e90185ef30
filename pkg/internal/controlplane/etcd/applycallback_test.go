package etcd

import (
	"context"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestOnlyAStatusRequestPostponesTheCallback(t *testing.T) {
	for method, runsAtOnce := range map[string]bool{
		etcdserverpb.Maintenance_Status_FullMethodName: false,
		etcdserverpb.KV_Range_FullMethodName:           true,
	} {
		t.Run(method, func(t *testing.T) {
			m, server := startWithoutMaintenance(t)
			var ran atomic.Bool
			writeMeanwhile := func(context.Context, any) (any, error) {
				m.applyCallback.runNext(func() { ran.Store(true) })
				return nil, overwrite(t, server, 1)
			}
			_, err := m.applyCallback.postponeDuringStatus(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: method}, writeMeanwhile)
			want.NoError(t, err)
			want.Equal(t, ran.Load(), runsAtOnce)

			want.NoError(t, overwrite(t, server, 1))
			want.Equal(t, ran.Load(), true)
		})
	}
}
