package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/tunnel"
)

// Config is what one replica is made of.
type Config struct {
	Host    cluster.ReplicaHost
	Dir     datadir.Dir
	Run     rundir.Dir
	Network cluster.Network
	Member  *etcd.Member
	// Hub is nil if the tunnel is off.
	Hub *tunnel.Hub
	// Leaderless is called again and again while the replica is cut off from the quorum.
	Leaderless func()
}

// Replica is one server among several.
type Replica struct {
	// Quorum is open while the replica is a voting member of a quorum.
	Quorum *lifecycle.Gate
	// MetPeers opens once, soon after Quorum first does.
	MetPeers *lifecycle.Gate
	// LeadingAlone holds back new voters while this replica runs the controllers without the lease.
	LeadingAlone atomic.Bool

	Config
	circle circle
	// state is the last that the sidecar wrote; epoch is the recovery that this process started under.
	state atomic.Pointer[rundir.State]
	epoch int64
	// changing lets this replica make one change of membership at a time.
	changing sync.Mutex
}

// New returns a replica that hasn't started.
func New(cfg Config, state rundir.State) *Replica {
	r := &Replica{
		Quorum: lifecycle.NewGate("quorum"), MetPeers: lifecycle.NewGate("met-peers"),
		Config: cfg, circle: circle{cfg.Host, cfg.Run}, epoch: state.Recovery.Epoch,
	}
	r.state.Store(&state)
	return r
}

// Serve answers the other replicas and follows the sidecar's state, until ctx ends.
func (r *Replica) Serve(ctx context.Context, ready func()) error {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(cluster.PeerPort))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+probePath, handle(r.answerProbe))
	mux.Handle("POST "+joinPath, handle(r.admit))
	mux.Handle("POST "+leavePath, handle(r.release))
	if r.Hub != nil {
		mux.HandleFunc("GET "+tunnelsPath, r.Hub.ServePeer)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	defer server.Close()
	go func() { _ = server.Serve(tls.NewListener(listener, r.Run.EtcdServerTLS())) }() // returns when closed
	ready()

	for {
		round, cancel := r.Run.UntilChanged(ctx, rundir.StateFile)
		if state, err := r.Run.State(); err == nil {
			r.state.Store(&state)
		}
		if r.state.Load().Recovery.Epoch != r.epoch {
			cancel()
			return errors.New("`nacelle recover` was run, or a backup was restored; restarting to take part in the recovery")
		}
		<-round.Done()
		if cancel(); ctx.Err() != nil {
			return nil
		}
	}
}

func (r *Replica) answerProbe(_ context.Context, request probeRequest) (probeAnswer, error) {
	return probeAnswer{
		Running:   len(r.Member.Peers()) > 0,
		HasLeader: r.Member.HasLeader(),
		Epoch:     r.epoch,
		Voters:    r.voters(),
		Removed:   r.Member.WasRemoved(request.MemberID),
	}, nil
}

// Alone reports whether etcd has no other member, not even a learner.
func (r *Replica) Alone() bool { return len(r.Member.Peers()) == 1 }

// hostOf returns the replica that an etcd member runs on.
func hostOf(peer etcd.Peer) (cluster.ReplicaHost, error) {
	endpoint, err := cluster.ParseEndpoint(peer.URL)
	if err != nil {
		return cluster.ReplicaHost{}, err
	}
	return cluster.ParseReplicaHost(endpoint.Host)
}

// waitBecause closes the Quorum gate, and logs a reason that is new.
func (r *Replica) waitBecause(format string, args ...any) {
	reason := fmt.Errorf(format, args...)
	if old := r.Quorum.Err(); old == nil || old.Error() != reason.Error() {
		logging.Log().Info("Not ready", "reason", reason)
	}
	r.Quorum.Close(reason)
}
