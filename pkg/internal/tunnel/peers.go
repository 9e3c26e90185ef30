package tunnel

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/nacelle-k8s/nacelle/pkg/internal/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

// A link between two replicas works the same from both ends, whichever dialled.
// So a restarted replica is reached before DNS has learnt its new address.
//
// Each end opens a stream that starts with announceLine, and sends its list of
// tunnels on it after every change. Any other stream starts with "NODE ADDRESS".
const (
	peerProtocol    = "nacelle-peer/1"
	announceLine    = "announce"
	peerKeepAlive   = 2 * time.Second
	peerPingTimeout = 5 * time.Second
	// announcePause gathers the changes of a moment, such as all agents returning, into one list.
	announcePause = 100 * time.Millisecond
)

type announcement struct {
	Node         string    `json:"node"`
	AgentVersion string    `json:"agentVersion"`
	Since        time.Time `json:"since"`
}

// ServePeer holds a link that another replica dialled. The caller has authenticated it.
func (h *Hub) ServePeer(w http.ResponseWriter, r *http.Request) {
	if conn := accept(w, r, peerProtocol); conn != nil {
		defer conn.Close()
		if session, err := yamux.Server(conn, sessionConfig(peerKeepAlive, peerPingTimeout)); err == nil {
			h.serveLink(r.Context(), session)
		}
	}
}

// LinkPeer keeps a link to another replica, which serves ServePeer at path, until ctx ends.
func (h *Hub) LinkPeer(ctx context.Context, peer Server, path string) {
	for ; ctx.Err() == nil; lifecycle.Sleep(ctx, reconnectPause) {
		conn, err := peer.upgrade(ctx, path, peerProtocol)
		if err != nil {
			logging.Log().V(1).Info("Could not link to a replica", "endpoint", peer.Endpoint, "err", err)
			continue
		}
		if session, err := yamux.Client(conn, sessionConfig(peerKeepAlive, peerPingTimeout)); err == nil {
			h.serveLink(ctx, session)
		}
		_ = conn.Close()
	}
}

func (h *Hub) serveLink(ctx context.Context, session *yamux.Session) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer session.Close()
	go h.announce(ctx, session)
	for {
		opened, err := session.AcceptStreamWithContext(ctx)
		if err != nil {
			return
		}
		go h.servePeerStream(ctx, session, stream{opened})
	}
}

func (h *Hub) announce(ctx context.Context, session *yamux.Session) {
	defer session.Close()
	conn, err := session.OpenStream()
	if err != nil || writeLine(conn, announceLine) != nil {
		return
	}
	var sent []announcement
	for lifecycle.Sleep(ctx, announcePause) {
		own, changed := h.ownTunnels()
		if !slices.Equal(own, sent) {
			if sent = own; json.NewEncoder(conn).Encode(own) != nil {
				return
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (h *Hub) servePeerStream(ctx context.Context, session *yamux.Session, from net.Conn) {
	defer from.Close()
	line, err := readLine(from)
	if err != nil {
		return
	}
	if line == announceLine {
		defer h.setRelayed(session, nil)
		for decoder := json.NewDecoder(from); ; {
			var theirs []announcement
			if decoder.Decode(&theirs) != nil {
				return
			}
			h.setRelayed(session, theirs)
		}
	}
	node, address, _ := strings.Cut(line, " ")
	// Only this replica's own tunnels are used, so a stream can't go round in a circle.
	relay(from, func() (net.Conn, error) { return h.dialOwn(ctx, node, address) })
}
