// Package wire is what the two servers of a tenant's move, and the operator, say to each other.
package wire

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// Servers and operators of other versions speak this: add fields, never change one.
const (
	StatePath    = "/nacelle/v1/move"
	DatabasePath = "/nacelle/v1/move/database"
	CommitPath   = "/nacelle/v1/move/commit"

	// OwnProtocol among a client's ALPN names asks a forwarder to answer by itself.
	OwnProtocol = "nacelle-move"

	// AskTimeout bounds all but the database's transfer.
	AskTimeout = 5 * time.Second
	maxMessage = 64 << 10
)

// ErrUnreachable means that no server answered at all.
var ErrUnreachable = errors.New("can't be reached")

// State is one side's account of a move.
type State struct {
	// Order is the last that the server has seen.
	Order cluster.MoveOrder `json:"order,omitzero"`
	// Serving means that it runs the control plane.
	Serving bool `json:"serving,omitempty"`
	// LeftBy is the move that has fenced its data, and Copy the copy that went on.
	LeftBy string `json:"leftBy,omitempty"`
	Copy   string `json:"copy,omitempty"`
	// Problem is what keeps it from arriving. After Failed it doesn't try again.
	Problem string `json:"problem,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
}

// Parcel is the line that precedes the database.
type Parcel struct {
	Copy              string          `json:"copy"`
	Size              int64           `json:"size"`
	KubernetesVersion string          `json:"kubernetesVersion"`
	NacelleVersion    string          `json:"nacelleVersion"`
	Network           cluster.Network `json:"network"`
}

// Peer is the server on one side of a move.
type Peer struct {
	Address cluster.Endpoint
	// TLS has an admin's certificate, and the tenant's endpoint as the server's name.
	TLS *tls.Config
}

// State asks the server at that very address, also if it forwards all else.
func (p Peer) State(ctx context.Context) (State, error) {
	return p.Ask(ctx, http.MethodGet, StatePath, nil)
}

// Ask is for a request whose answer is the state.
func (p Peer) Ask(ctx context.Context, method, path string, query url.Values) (state State, err error) {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	body, err := p.Open(ctx, method, path, query)
	if err != nil {
		return state, err
	}
	defer body.Close()
	return state, json.NewDecoder(io.LimitReader(body, maxMessage)).Decode(&state)
}

// Open has no time limit.
func (p Peer) Open(ctx context.Context, method, path string, query url.Values) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.Address.URL()+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	config := p.TLS.Clone()
	config.NextProtos = []string{"http/1.1", OwnProtocol}
	transport := &http.Transport{
		TLSClientConfig: config, DisableKeepAlives: true, DisableCompression: true, ReadBufferSize: 256 << 10,
		DialContext: (&net.Dialer{Timeout: AskTimeout}).DialContext, TLSHandshakeTimeout: AskTimeout,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		alert, isOperation := errors.AsType[*net.OpError](err)
		if _, isDistrusted := errors.AsType[*tls.CertificateVerificationError](err); isDistrusted || isOperation && alert.Op == "remote error" {
			return nil, fmt.Errorf("%s answers, but: %w", p.Address, err)
		}
		return nil, fmt.Errorf("%s %w: %w", p.Address, ErrUnreachable, err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxMessage))
		return nil, fmt.Errorf("%s says: %s", p.Address, strings.TrimSpace(string(reason)))
	}
	return response.Body, nil
}
