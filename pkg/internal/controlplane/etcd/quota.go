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
	// slightGrowth is how much an object may grow when the storage is full. It is enough to add a deletion timestamp.
	slightGrowth = 1 << 10
	// smallObject is the size above which a put counts as a large write.
	smallObject = 16 << 10
)

// essentialPrefixes are the keys that the control plane must write in order to start and to hold its lease.
var essentialPrefixes = []string{
	compactedKey, "/registry/leases/kube-system/", "/registry/masterleases/", "/registry/peerserverleases/", "/registry/ranges/",
	VerificationKey, // or else backups that pass would count as not verified
}

// enforceQuota returns the interceptor that checks each request of a client against the quota and the free disk space.
// It also blocks writes during a pause, and large writes during maintenance.
//
// It replaces etcd's own quota, whose alarm refuses every put. That would stop the controllers and the nodes'
// heartbeats, and so pods and namespaces could no longer be deleted to free space.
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
			usage := m.measure(server)
			level := usage.level()
			if level != spaceOK && !level.allows(string(put.GetKey()), len(put.GetValue()), storedSize(ctx, server, put.GetKey())) {
				return nil, grpcstatus.Errorf(codes.ResourceExhausted, "database space exceeded: %v", usage.problem())
			}
		}
		if slices.ContainsFunc(puts, func(put *etcdserverpb.PutRequest) bool { return len(put.GetValue()) > smallObject }) {
			leave, err := m.largeWrites.enter(ctx)
			if err != nil {
				return nil, err
			}
			defer leave()
		}
		return handle(ctx, request)
	}
}

// putsOf returns the puts in both branches of a transaction, including those of nested transactions.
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

// storedSize returns the size of the key's current value, or 0 if the key doesn't exist.
func storedSize(ctx context.Context, server *etcdserver.EtcdServer, key []byte) int {
	found, err := server.KV().Range(ctx, key, nil, mvcc.RangeOptions{})
	if err != nil || len(found.KVs) == 0 {
		return 0
	}
	return len(found.KVs[0].GetValue())
}

// allows reports whether a put of size bytes is accepted at this level, for a key that now holds storedSize bytes.
func (l spaceLevel) allows(key string, size, storedSize int) bool {
	// A user who has filled the storage must be revocable. That list can be large, but it limits its own length.
	isEssential := key == RevocationsKey || size <= smallObject &&
		slices.ContainsFunc(essentialPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	addsLittle := storedSize > 0 && size <= storedSize+slightGrowth
	switch l {
	case spaceOK:
		return true
	case spaceFull:
		return isEssential || addsLittle
	case spaceOverfull:
		return isEssential || addsLittle && size <= smallObject || size < storedSize
	default:
		return false
	}
}

// clearSpaceAlarms disarms NOSPACE alarms that were stored in the data before this member started. etcd never disarms
// them itself, however much space there is.
func clearSpaceAlarms(ctx context.Context, server *etcdserver.EtcdServer) error {
	for _, alarm := range server.Alarms() {
		if alarm.GetAlarm() != etcdserverpb.AlarmType_NOSPACE {
			continue
		}
		request := &etcdserverpb.AlarmRequest{
			Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.GetMemberID(), Alarm: alarm.GetAlarm(),
		}
		if _, err := server.Alarm(ctx, request); err != nil {
			return err
		}
	}
	return nil
}
