// Package handover carries a running tenant's data to a server in another hosting cluster.
//
// The arriving server asks the leaving one for its database, which pauses writes for as long
// as that request lasts. When the copy is on disk, it asks the leaving one to commit. That one
// then puts a fence beside its data, and from there on only forwards connections. The fence
// is the one moment that decides a move: before it the copy is worth nothing, and after it the original.
package handover

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/handover/wire"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// Side is the files of the server on either side of a move.
type Side struct {
	Dir datadir.Dir
	Run rundir.Dir
}

func (s Side) order() cluster.MoveOrder {
	state, _ := s.Run.State() // it exists before the server starts, and is replaced atomically
	return state.Move
}

func (s Side) keyPair(file rundir.File) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(s.Run.Path(file), s.Run.Path(file))
	return &pair, err
}

// Peer returns the way to the tenant's server at another address.
func (s Side) Peer(address cluster.Endpoint) (wire.Peer, error) {
	state, stateErr := s.Run.State()
	own, ownErr := s.keyPair(rundir.Sidecar)
	cas, casErr := certutil.NewPool(s.Run.Path(rundir.APICAs))
	config := &tls.Config{MinVersion: tls.VersionTLS13, ServerName: state.Endpoint.Host, RootCAs: cas, Certificates: []tls.Certificate{*own}}
	return wire.Peer{Address: address, TLS: config}, errors.Join(stateErr, ownErr, casErr)
}

// keysDigest is the same on both sides if the one can read the other's data.
func keysDigest(id identity.Identity) (string, error) {
	id.Generation, id.Recovery = 0, identity.Recovery{}
	encoded, err := id.Encode()
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}

func answer(w http.ResponseWriter, state wire.State) {
	_ = json.NewEncoder(w).Encode(state) // fails only if the peer has gone
}
