package lifecycle

import (
	"errors"
	"sync/atomic"
)

// ErrStarting is why a new Gate is closed.
var ErrStarting = errors.New("starting")

// Gate says whether one part of a program works, and if not, why.
type Gate struct {
	name   string
	reason atomic.Pointer[error]
}

// NewGate returns a closed Gate.
func NewGate(name string) *Gate {
	gate := &Gate{name: name}
	gate.Close(ErrStarting)
	return gate
}

// Name says which part the gate stands for.
func (g *Gate) Name() string { return g.name }

// Open says that the part works.
func (g *Gate) Open() { g.reason.Store(nil) }

// Close says why the part doesn't work.
func (g *Gate) Close(reason error) { g.reason.Store(&reason) }

// Err returns nil while the gate is open.
func (g *Gate) Err() error {
	if reason := g.reason.Load(); reason != nil {
		return *reason
	}
	return nil
}
