package etcd

import (
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
)

// Member is an etcd member that runs in this process.
type Member struct {
	options *embed.Config
	run     rundir.Dir
	quota   *quotaSize

	server atomic.Pointer[etcdserver.EtcdServer]
	url    string
	// listener is nil unless ServeClientsOn has set it.
	listener net.Listener

	largeWrites   largeWrites
	pause         writePause
	applyCallback applyCallback

	lastUsage usageCache
	sizes     sizeIndex
	watches   watches
	// defragmentBlocker is the reason why a defragmentation that is due can't run.
	defragmentBlocker atomic.Pointer[error]
	// shortReplica names another replica that is short of memory.
	shortReplica atomic.Pointer[string]
}

// Run starts the member and serves clients until ctx ends. It calls ready once the member is a voting member.
//
// A member without data bootstraps a new cluster if peerURLs is empty. Otherwise it joins the cluster of those peers,
// which must already have added it as a member.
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
	m.startMaintenance(server)

	listener, err := m.listen()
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
		return errors.New("the member exited unexpectedly")
	case <-ctx.Done():
		return nil
	}
}

// ServeClientsOn makes Run accept clients from listener, instead of opening a port.
func (m *Member) ServeClientsOn(listener net.Listener) { m.listener = listener }

func (m *Member) listen() (net.Listener, error) {
	if m.listener != nil {
		return m.listener, nil
	}
	// Listen on any free port, so that servers on one machine never collide.
	return net.Listen("tcp", "127.0.0.1:0")
}

// setPeers configures the member to join the existing cluster of peerURLs, if there are any.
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

// start starts etcd, and waits until it is a voting member of a cluster that has a quorum. Only ctx limits the wait.
func (m *Member) start(ctx context.Context) (*embed.Etcd, error) {
	if err := removeUnfinishedCopies(m.options.Dir); err != nil {
		return nil, err
	}
	if err := m.waitForSpace(ctx); err != nil {
		return nil, err
	}
	m.applyCallback.pending.Store(nil) // a function that is still pending was meant for the previous etcd server
	m.options.ZapLoggerBuilder = embed.NewZapLoggerBuilder(m.applyCallback.attach(newLogger()))
	etcd, err := embed.StartEtcd(m.options)
	if err != nil {
		return nil, err
	}
	m.server.Store(etcd.Server)
	began := time.Now()
	isVoter := func(peer Peer) bool { return peer.ID == m.ID() && !peer.Learner }
	for serverReady := etcd.Server.ReadyNotify(); serverReady != nil || !slices.ContainsFunc(m.Peers(), isVoter); {
		select {
		case <-serverReady:
			serverReady = nil
		case <-time.After(min(time.Since(began)/4+time.Millisecond, 100*time.Millisecond)):
			campaignIfSoleMember(ctx, etcd.Server)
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

// URL returns the address at which the member serves clients. They need a certificate from etcd's CA.
func (m *Member) URL() string { return m.url }
