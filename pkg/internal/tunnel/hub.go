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

// Hub holds the agents' tunnels, one a node, and knows those of the other replicas.
type Hub struct {
	mu      sync.Mutex
	own     map[string]*nodeTunnel
	relayed map[*yamux.Session]map[string]*nodeTunnel // by the link to the replica that holds them
	changed chan struct{}                             // closed and replaced at each change
}

type nodeTunnel struct {
	announcement
	session *yamux.Session
	// isRelayed means that session leads to another replica, not to the agent.
	isRelayed bool
}

// NewHub returns a Hub with no tunnel.
func NewHub() *Hub {
	return &Hub{own: map[string]*nodeTunnel{}, relayed: map[*yamux.Session]map[string]*nodeTunnel{}, changed: make(chan struct{})}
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

	tunnel := &nodeTunnel{announcement: announcement{node, printable(r.Header.Get(versionHeader)), time.Now()}, session: session}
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

func (h *Hub) change(apply func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	apply()
	close(h.changed)
	h.changed = make(chan struct{})
}

// add replaces the node's tunnel: an agent dials again only when it has lost the old one.
func (h *Hub) add(tunnel *nodeTunnel) {
	h.change(func() {
		if old := h.own[tunnel.Node]; old != nil {
			go old.session.Close()
		}
		h.own[tunnel.Node] = tunnel
	})
}

func (h *Hub) remove(tunnel *nodeTunnel) {
	h.change(func() {
		if h.own[tunnel.Node] == tunnel {
			delete(h.own, tunnel.Node)
		}
	})
}

func (h *Hub) setRelayed(link *yamux.Session, announcements []announcement) {
	tunnels := map[string]*nodeTunnel{}
	for _, announcement := range announcements {
		tunnels[announcement.Node] = &nodeTunnel{announcement, link, true}
	}
	h.change(func() {
		if h.relayed[link] = tunnels; len(tunnels) == 0 {
			delete(h.relayed, link)
		}
	})
}

// AgentVersion returns the version of the node's agent, and whether it is connected to any replica.
func (h *Hub) AgentVersion(node string) (string, bool) {
	tunnel, _ := h.find(node)
	if tunnel == nil {
		return "", false
	}
	return tunnel.AgentVersion, true
}

// newer prefers the later of two tunnels of one node. The earlier is dead, though its replica may not know yet.
func newer(a, b *nodeTunnel) *nodeTunnel {
	if a == nil || b != nil && b.Since.After(a.Since) {
		return b
	}
	return a
}

func (h *Hub) find(node string) (*nodeTunnel, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tunnel := h.own[node]
	for _, theirs := range h.relayed {
		tunnel = newer(tunnel, theirs[node])
	}
	return tunnel, h.changed
}

func (h *Hub) all() ([]*nodeTunnel, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tunnels := maps.Clone(h.own)
	for _, theirs := range h.relayed {
		for node, tunnel := range theirs {
			tunnels[node] = newer(tunnels[node], tunnel)
		}
	}
	return slices.Collect(maps.Values(tunnels)), h.changed
}

func (h *Hub) ownTunnels() ([]announcement, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var own []announcement
	for _, node := range slices.Sorted(maps.Keys(h.own)) {
		own = append(own, h.own[node].announcement)
	}
	return own, h.changed
}

func (h *Hub) dialOwn(ctx context.Context, node, address string) (net.Conn, error) {
	h.mu.Lock()
	tunnel := h.own[node]
	h.mu.Unlock()
	if tunnel == nil {
		return nil, errors.New("its tunnel has just closed")
	}
	return tunnel.dial(ctx, address)
}

// dial has the tunnel's agent connect to address.
func (t *nodeTunnel) dial(ctx context.Context, address string) (net.Conn, error) {
	if t.isRelayed {
		address = t.Node + " " + address
	}
	opened, err := t.session.OpenStream()
	if err != nil {
		return nil, fmt.Errorf("the tunnel of node %s: %w", t.Node, err)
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
		return nil, fmt.Errorf("from node %s: %w", t.Node, err)
	}
	return conn, nil
}
