// Package history records what clients saw of a set of objects, and checks it afterwards.
//
// An object holds one value, and no value is ever written twice. The empty value stands for no object.
package history

import (
	"sync"
	"time"
)

// Outcome is what a client learnt of its operation.
type Outcome string

// An Unknown operation may take effect at any later time, or never.
const (
	Acknowledged Outcome = "acknowledged"
	Refused      Outcome = "refused" // the object didn't hold From
	Unknown      Outcome = "unknown"
)

// Operation is a read that found To, or a write of To on the condition that the object holds From.
type Operation struct {
	Client       int
	Key          string
	Write        bool
	From, To     string
	Outcome      Outcome
	Call, Return time.Duration
	// Version is the resourceVersion that an acknowledged write made. A deletion tells none.
	Version int64
}

// Event is one change that a watch delivered.
type Event struct {
	Key, From, To string
	Version       int64
}

// Watch is a list and all that followed it, across reconnections, until the server said that it had expired.
type Watch struct {
	Client  int
	Version int64
	Listed  map[string]string
	Events  []Event
}

// History is safe to add to from several goroutines.
type History struct {
	mu         sync.Mutex
	Operations []Operation
	Watches    []Watch
}

// Add records an operation.
func (h *History) Add(operation Operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Operations = append(h.Operations, operation)
}

// AddWatch records a watch that has ended.
func (h *History) AddWatch(watch Watch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Watches = append(h.Watches, watch)
}

// Tally is the size of a history.
type Tally struct{ AcknowledgedWrites, AcknowledgedReads, Refused, Unknown, Watches, Events int }

// Tally counts what was recorded so far.
func (h *History) Tally() (tally Tally) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, operation := range h.Operations {
		switch {
		case operation.Outcome == Refused:
			tally.Refused++
		case operation.Outcome == Unknown:
			tally.Unknown++
		case operation.Write:
			tally.AcknowledgedWrites++
		default:
			tally.AcknowledgedReads++
		}
	}
	for _, watch := range h.Watches {
		tally.Watches++
		tally.Events += len(watch.Events)
	}
	return tally
}
