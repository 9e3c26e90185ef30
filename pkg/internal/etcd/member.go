package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// identityKey lies outside /registry, where the API server keeps its objects.
const identityKey = "/nacelle/identity"

// Member is one etcd member.
type Member struct {
	options *embed.Config
	run     rundir.Dir
	quota   int64

	server atomic.Pointer[etcdserver.EtcdServer]
	url    string

	// largeWrites wait for a heavy chore here. Inside etcd they would slow it down, and time out.
	largeWrites sync.RWMutex
	pause       pause

	gauge              gauge
	census             census
	watches            watches
	defragmentObstacle atomic.Pointer[error]
	// shortReplica names another replica that is short of memory.
	shortReplica atomic.Pointer[string]
}

// Run serves until ctx ends. It calls ready when the member votes. A member
// with no data founds a cluster, or if peerURLs lists one that has admitted it, joins that.
func (m *Member) Run(ctx context.Context, peerURLs []string, ready func() error) error {
	if err := m.setPeers(peerURLs); err != nil {
		return err
	}
	etcd, err := m.start(ctx)
	if ctx.Err() != nil && err != nil {
		return nil //nolint:nilerr // it was asked to stop
	} else if err != nil {
		return err
	}
	defer etcd.Close()
	server := etcd.Server
	m.startUpkeep(server)

	// Any free port, so that servers on one machine never collide.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	m.url = "https://" + listener.Addr().String()
	clients := m.newClientServer(server)
	defer clients.Stop()
	serveErr := make(chan error, 1)
	go func() { serveErr <- clients.Serve(listener) }()

	if err := ready(); err != nil {
		return err
	}
	select {
	case err := <-serveErr:
		return err
	case <-server.StopNotify():
		return errors.New("the member stopped")
	case <-ctx.Done():
		return nil
	}
}

func (m *Member) setPeers(peerURLs []string) error {
	var members []string
	for _, peerURL := range peerURLs {
		parsed, err := url.Parse(peerURL)
		if err != nil {
			return err
		}
		members = append(members, parsed.Hostname()+"="+peerURL)
	}
	if len(members) > 0 {
		m.options.ClusterState, m.options.InitialCluster = embed.ClusterStateFlagExisting, strings.Join(members, ",")
	}
	return nil
}

// start returns a member that has a vote in a quorum, however long that takes.
func (m *Member) start(ctx context.Context) (*embed.Etcd, error) {
	if err := removeUnfinishedCopies(m.options.Dir); err != nil {
		return nil, err
	}
	if err := m.awaitRoom(ctx); err != nil {
		return nil, err
	}
	etcd, err := embed.StartEtcd(m.options)
	if err != nil {
		return nil, err
	}
	m.server.Store(etcd.Server)
	began := time.Now()
	isVoter := func(peer Peer) bool { return peer.ID == m.ID() && !peer.Learner }
	for published := etcd.Server.ReadyNotify(); published != nil || !slices.ContainsFunc(m.Peers(), isVoter); {
		select {
		case <-published:
			published = nil
		case <-time.After(min(time.Since(began)/4+time.Millisecond, 100*time.Millisecond)):
			campaignIfAlone(ctx, etcd.Server)
		case <-etcd.Server.StopNotify():
			etcd.Close()
			return nil, errors.New("stopped while starting")
		case <-ctx.Done():
			etcd.Close()
			return nil, ctx.Err()
		}
	}
	return etcd, nil
}

// URL returns where clients with a certificate from etcd's CA are served.
func (m *Member) URL() string { return m.url }

// Bind ties the data to its identity: a founding makes that the first commit, and every other start checks it.
func (m *Member) Bind(ctx context.Context, identityID string, founding bool) error {
	bind := func() (string, error) { return m.readIdentity(ctx) }
	if founding {
		bind = func() (string, error) {
			_, err := m.server.Load().Put(ctx, &etcdserverpb.PutRequest{Key: []byte(identityKey), Value: []byte(identityID)})
			return identityID, err
		}
	}
	found, err := bind()
	// The disk may stall, and the quorum may come and go.
	for err != nil && lifecycle.Sleep(ctx, 100*time.Millisecond) && len(m.Peers()) > 0 {
		found, err = bind()
	}
	if err == nil && found != identityID {
		err = fmt.Errorf("the data in %s is another cluster's, not that of identity %s\nRestore the matching data from a backup", m.options.Dir, identityID)
	}
	return err
}

func (m *Member) readIdentity(ctx context.Context) (string, error) {
	found, err := m.server.Load().Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(identityKey)})
	if len(found.GetKvs()) == 0 {
		return "", err
	}
	return string(found.GetKvs()[0].GetValue()), err
}

// Health says why the member can't take writes, or returns nil.
func (m *Member) Health(ctx context.Context) error {
	if err := cmp.Or(m.gauge.read().problem(), m.MemoryShortage()); err != nil {
		return fmt.Errorf("writes are refused, as %w", err)
	}
	// A stalled disk holds locks that etcd waits for whatever ctx says.
	answer := make(chan error, 1)
	go func() { answer <- m.probe(ctx) }()
	select {
	case err := <-answer:
		if err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return errors.New("it doesn't answer in time; the disk may be stalled or too slow")
}

func (m *Member) probe(ctx context.Context) error {
	if alarms := m.server.Load().Alarms(); len(alarms) > 0 {
		return fmt.Errorf("writes are refused: alarm %s", alarms[0].GetAlarm())
	}
	_, err := m.readIdentity(ctx)
	return err
}
