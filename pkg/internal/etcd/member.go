package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

// identityKey lies outside /registry, where the API server keeps its objects.
const identityKey = "/nacelle/identity"

// Member is one etcd member. Its other methods work once Run has called ready.
type Member struct {
	options *embed.Config
	run     rundir.Dir

	server *etcdserver.EtcdServer
	url    string
}

// Run serves until ctx ends. It calls ready when the member can commit.
func (m *Member) Run(ctx context.Context, ready func() error) error {
	etcd, err := embed.StartEtcd(m.options)
	if err != nil {
		return err
	}
	defer etcd.Close()
	m.server = etcd.Server

	select {
	case <-m.server.ReadyNotify():
	case <-m.server.StopNotify():
		return errors.New("stopped while starting")
	case <-ctx.Done():
		return nil
	}

	if err := m.clearStaleSpaceAlarm(ctx); err != nil {
		return err
	}

	// Any free port, so that servers on one machine never collide.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	m.url = "https://" + listener.Addr().String()
	clients := newClientServer(m.server, m.run)
	defer clients.Stop()
	serveErr := make(chan error, 1)
	go func() { serveErr <- clients.Serve(listener) }()

	if err := ready(); err != nil {
		return err
	}
	select {
	case err := <-serveErr:
		return err
	case <-m.server.StopNotify():
		return errors.New("the member stopped")
	case <-ctx.Done():
		return nil
	}
}

// clearStaleSpaceAlarm lets a larger quota mend a full database. etcd keeps the
// alarm across restarts, and goes on refusing writes however much room there is.
func (m *Member) clearStaleSpaceAlarm(ctx context.Context) error {
	storage := m.Storage()
	for _, alarm := range m.server.Alarms() {
		if alarm.GetAlarm() != etcdserverpb.AlarmType_NOSPACE || storage.UsedBytes >= storage.QuotaBytes {
			continue
		}
		request := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.GetMemberID(), Alarm: alarm.GetAlarm()}
		if _, err := m.server.Alarm(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// URL returns where clients with a certificate from etcd's CA are served.
func (m *Member) URL() string { return m.url }

// Found makes the first commit: the identity that the data belongs to.
func (m *Member) Found(ctx context.Context, identityID string) error {
	_, err := m.server.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(identityKey), Value: []byte(identityID)})
	return err
}

// CheckIdentity fails unless the data was founded under the identity.
func (m *Member) CheckIdentity(ctx context.Context, identityID string) error {
	found, err := m.server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(identityKey)})
	if err != nil {
		return err
	}
	if len(found.GetKvs()) == 0 || string(found.GetKvs()[0].GetValue()) != identityID {
		return fmt.Errorf("the data in %s is another cluster's, not that of identity %s\nRestore the matching data from a backup", m.options.Dir, identityID)
	}
	return nil
}

// Storage returns the database's size and quota.
func (m *Member) Storage() status.Storage {
	return status.Storage{UsedBytes: m.server.Backend().Size(), QuotaBytes: m.options.QuotaBackendBytes}
}

// Health says why the member can't take writes, or returns nil.
func (m *Member) Health(ctx context.Context) error {
	for _, alarm := range m.server.Alarms() {
		if alarm.GetAlarm() == etcdserverpb.AlarmType_NOSPACE {
			return errors.New("writes are refused, as the storage is full; restart with a larger --storage-quota")
		}
		return fmt.Errorf("writes are refused: alarm %s", alarm.GetAlarm())
	}
	_, err := m.server.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(identityKey)})
	return err
}
