package etcd

import (
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
)

const (
	// slightGrowth is enough to mark an object as being deleted.
	slightGrowth = 1 << 10
	smallObject  = 16 << 10
)

// housekeeping is what the control plane writes in order to start, and to hold its lease.
var housekeeping = []string{
	compactedKey, "/registry/leases/kube-system/", "/registry/masterleases/", "/registry/peerserverleases/", "/registry/ranges/",
}

// enforceQuota stands in for etcd's own quota, whose alarm refuses every put. That would stop
// the controllers and the nodes' heartbeats, and with them the deletion of pods and namespaces.
// Every write of a client passes here, so this is also where a pause holds it.
func (m *Member) enforceQuota(server *etcdserver.EtcdServer) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if changesKeys(request) {
			if err := m.pause.enter(ctx); err != nil {
				return nil, err
			}
			defer m.pause.inFlight.Done()
		}
		var puts []*etcdserverpb.PutRequest
		switch request := request.(type) {
		case *etcdserverpb.PutRequest:
			puts = append(puts, request)
		case *etcdserverpb.TxnRequest:
			puts = putsOf(request)
		}
		for _, put := range puts {
			room := m.measure(server)
			if fullness := room.fullness(); fullness != roomy && !fullness.takes(string(put.GetKey()), len(put.GetValue()), storedSize(ctx, server, put.GetKey())) {
				return nil, grpcstatus.Errorf(codes.ResourceExhausted, "database space exceeded: %v", room.problem())
			}
		}
		if slices.ContainsFunc(puts, func(put *etcdserverpb.PutRequest) bool { return len(put.GetValue()) > smallObject }) {
			m.largeWrites.RLock()
			defer m.largeWrites.RUnlock()
		}
		return handle(ctx, request)
	}
}

func putsOf(txn *etcdserverpb.TxnRequest) (puts []*etcdserverpb.PutRequest) {
	for _, op := range slices.Concat(txn.GetSuccess(), txn.GetFailure()) {
		if put := op.GetRequestPut(); put != nil {
			puts = append(puts, put)
		} else if nested := op.GetRequestTxn(); nested != nil {
			puts = append(puts, putsOf(nested)...)
		}
	}
	return puts
}

// storedSize is 0 for a key that doesn't exist.
func storedSize(ctx context.Context, server *etcdserver.EtcdServer, key []byte) int {
	found, err := server.KV().Range(ctx, key, nil, mvcc.RangeOptions{})
	if err != nil || len(found.KVs) == 0 {
		return 0
	}
	return len(found.KVs[0].GetValue())
}

func (f fullness) takes(key string, size, storedSize int) bool {
	isHousekeeping := size <= smallObject && slices.ContainsFunc(housekeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	addsLittle := storedSize > 0 && size <= storedSize+slightGrowth
	switch f {
	case roomy:
		return true
	case full:
		return isHousekeeping || addsLittle
	case overfull:
		return isHousekeeping || addsLittle && size <= smallObject || size < storedSize
	default:
		return false
	}
}

// clearSpaceAlarms lifts an alarm that came with the data. etcd would keep it for ever, however much room there is.
func clearSpaceAlarms(ctx context.Context, server *etcdserver.EtcdServer) error {
	for _, alarm := range server.Alarms() {
		if alarm.GetAlarm() != etcdserverpb.AlarmType_NOSPACE {
			continue
		}
		request := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.GetMemberID(), Alarm: alarm.GetAlarm()}
		if _, err := server.Alarm(ctx, request); err != nil {
			return err
		}
	}
	return nil
}
