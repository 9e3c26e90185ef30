package tunnel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

const (
	hubKeepAlive   = 15 * time.Second
	hubPingTimeout = 15 * time.Second
)

// Hub holds the agents' tunnels, one a node.
type Hub struct {
	mu      sync.Mutex
	tunnels map[string]*nodeTunnel
	arrival chan struct{} // closed and replaced whenever an agent connects
}

type nodeTunnel struct {
	node, agentVersion string
	session            *yamux.Session
}

// NewHub returns a Hub with no tunnel.
func NewHub() *Hub {
	return &Hub{tunnels: map[string]*nodeTunnel{}, arrival: make(chan struct{})}
}

// ServeHTTP holds one agent's tunnel. The credential alone says which node it is.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	node, isAgent := agentOf(r)
	if !isAgent {
		http.Error(w, "only a node's agent may open a tunnel", http.StatusForbidden)
		return
	}
	conn := accept(w, r, tunnelProtocol)
	if conn == nil {
		return
	}
	defer conn.Close()
	session, err := yamux.Client(conn, sessionConfig(hubKeepAlive, hubPingTimeout))
	if err != nil {
		return
	}
	defer session.Close()

	tunnel := &nodeTunnel{node, printable(r.Header.Get(versionHeader)), session}
	h.add(tunnel)
	defer h.remove(tunnel)
	logging.Log().V(1).Info("A tunnel connected", "node", node)
	_, err = session.AcceptStream()
	if err == nil {
		logging.Log().Info("Closed a tunnel whose agent opened a stream", "node", node)
	} else {
		logging.Log().V(1).Info("A tunnel ended", "node", node, "reason", err)
	}
}

func agentOf(r *http.Request) (node string, isAgent bool) {
	user, authenticated := request.UserFrom(r.Context())
	if !authenticated || !slices.Contains(user.GetGroups(), cluster.AgentGroup) {
		return "", false
	}
	return strings.CutPrefix(user.GetName(), cluster.AgentUserPrefix)
}

// printable makes a node's claim safe to show in a terminal.
func printable(claim string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return -1
		}
		return r
	}, claim[:min(len(claim), 64)])
}

// add replaces the node's tunnel: an agent dials again only when it has lost the old one.
func (h *Hub) add(tunnel *nodeTunnel) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if old := h.tunnels[tunnel.node]; old != nil {
		go old.session.Close()
	}
	h.tunnels[tunnel.node] = tunnel
	close(h.arrival)
	h.arrival = make(chan struct{})
}

func (h *Hub) remove(tunnel *nodeTunnel) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tunnels[tunnel.node] == tunnel {
		delete(h.tunnels, tunnel.node)
	}
}

// AgentVersion returns the version of the node's agent, and whether it is connected.
func (h *Hub) AgentVersion(node string) (string, bool) {
	tunnel, _ := h.find(node)
	if tunnel == nil {
		return "", false
	}
	return tunnel.agentVersion, true
}

func (h *Hub) find(node string) (*nodeTunnel, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tunnels[node], h.arrival
}

func (h *Hub) all() ([]*nodeTunnel, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.tunnels)), h.arrival
}

// dial has the tunnel's agent connect to address.
func (t *nodeTunnel) dial(ctx context.Context, address string) (net.Conn, error) {
	opened, err := t.session.OpenStream()
	if err != nil {
		return nil, fmt.Errorf("the tunnel of node %s: %w", t.node, err)
	}
	conn := stream{opened}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout+time.Second)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })

	var refusal string
	if err = writeLine(conn, address); err == nil {
		refusal, err = readLine(conn)
	}
	if !stopWatching() {
		err = ctx.Err()
	} else if refusal != "" {
		err = errors.New(refusal)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("from node %s: %w", t.node, err)
	}
	return conn, nil
}
