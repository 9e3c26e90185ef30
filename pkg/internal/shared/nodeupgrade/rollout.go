// Package nodeupgrade defines how workers are upgraded through the API.
//
// `nacelle upgrade nodes` writes a Request into a ConfigMap. The leader's sidecar carries it out, and keeps its progress in
// the same ConfigMap as a Rollout, which holds an Order for each node whose turn it is. Agents can only read that ConfigMap.
// Each answers with a Report, in an annotation of its own Node.
//
// Other versions read all of these, so add fields but never change one.
package nodeupgrade

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
)

// Version identifies a binary on any architecture. One version of Nacelle is built with several of Kubernetes.
type Version struct {
	Nacelle    string `json:"nacelle"`
	Kubernetes string `json:"kubernetes"`
}

// OwnVersion returns the Version of this binary.
func OwnVersion() Version { return Version{Nacelle: version.Nacelle(), Kubernetes: version.Kubernetes} }

func (v Version) String() string {
	return fmt.Sprintf("nacelle %s (Kubernetes %s)", v.Nacelle, v.Kubernetes)
}

// The defaults of Options, which are also those of an automatic rollout.
const (
	DefaultDrainTimeout = 10 * time.Minute
	DefaultReadyTimeout = 5 * time.Minute
)

// MaxUnavailableLimit is the highest MaxUnavailable. It keeps the Rollout well below the size limit of a ConfigMap.
const MaxUnavailableLimit = 100

// Options say how to roll the nodes.
type Options struct {
	// MaxUnavailable is how many nodes are upgraded at a time.
	MaxUnavailable int `json:"maxUnavailable"`
	// DrainTimeout is how long a node's pods may take to leave.
	DrainTimeout metav1.Duration `json:"drainTimeout"`
	// ReadyTimeout is how long a node may take to become Ready with the new binary, before it goes back to the former one.
	ReadyTimeout metav1.Duration `json:"readyTimeout"`
	// Force lets a drain evict pods that no controller will replace.
	Force bool `json:"force,omitempty"`
}

// Request asks for a rollout. If one is running, the new one takes over the nodes that it has begun.
type Request struct {
	Options
	ID string `json:"id"`
	// Cancel asks to halt the running rollout instead.
	Cancel bool `json:"cancel,omitempty"`
}

// Phase is the state of a Rollout.
type Phase string

const (
	// Running lasts until no node has an Order, even after a failure.
	Running Phase = "Running"
	// Complete means that every node was upgraded, apart from the skipped ones.
	Complete Phase = "Complete"
	// Halted means that the rollout stopped early. None to the same target starts automatically.
	Halted Phase = "Halted"
	// Refused means that the server's binary is too new for the version of Kubernetes that it serves.
	Refused Phase = "Refused"
)

// Rollout is the progress of the running upgrade of the nodes, or the result of the last one.
type Rollout struct {
	Options
	// RequestID names the last Request that the sidecar has acted on.
	RequestID string `json:"requestID,omitempty"`
	Phase     Phase  `json:"phase,omitempty"`
	// Target is the server's binary. It is zero until all replicas have the same one.
	Target Version `json:"target,omitzero"`
	// Problem says why the rollout stops early.
	Problem string `json:"problem,omitempty"`
	// Waiting says what the rollout as a whole is waiting for.
	Waiting  string  `json:"waiting,omitempty"`
	Orders   []Order `json:"orders,omitempty"`
	Upgraded int     `json:"upgraded,omitempty"`
	// Skipped is complete only when the phase is Complete.
	Skipped Skipped `json:"skipped,omitempty"`
	// Events are the last lines of progress. EventCount also counts those that have been dropped.
	Events     []string `json:"events,omitempty"`
	EventCount int      `json:"eventCount,omitempty"`
}

// AddEvent appends a line of progress. It keeps only a few, because every agent receives each version of the Rollout.
func (r *Rollout) AddEvent(text string) {
	r.Events = append(r.Events, Printable(text))
	r.Events = r.Events[max(0, len(r.Events)-10-2*len(r.Orders)):]
	r.EventCount++
}

// EventsAfter returns the events that were added since EventCount was count, as far as they are kept.
func (r *Rollout) EventsAfter(count int) []string {
	added := min(max(r.EventCount-count, 0), len(r.Events))
	return r.Events[len(r.Events)-added:]
}

// OrderFor returns the node's Order, or the zero value if it has none.
func (r *Rollout) OrderFor(node string) Order {
	if i := slices.IndexFunc(r.Orders, func(order Order) bool { return order.Node == node }); i >= 0 {
		return r.Orders[i]
	}
	return Order{}
}

// Step is how far a node's upgrade may go.
type Step string

// The steps, in order. Drain is left out unless the kubelet's minor version changes.
const (
	Download Step = "Download"
	Drain    Step = "Drain"
	Install  Step = "Install"
)

// Order tells one node to upgrade. It can't choose the binary: the agent takes the one that the server offers, and only
// checks that against Target.
type Order struct {
	// ID is new for each attempt.
	ID           string          `json:"id"`
	Node         string          `json:"node"`
	Target       Version         `json:"target"`
	Step         Step            `json:"step"`
	ReadyTimeout metav1.Duration `json:"readyTimeout"`
	// Cordoned is true if the rollout cordoned the node, and so must uncordon it.
	Cordoned bool `json:"cordoned,omitempty"`
	// DrainBegan is when the node was first seen cordoned.
	DrainBegan time.Time `json:"drainBegan,omitzero"`
	// Waiting says what the drain is waiting for.
	Waiting string `json:"waiting,omitempty"`
}
