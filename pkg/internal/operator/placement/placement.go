// Package placement records where a Hosted control plane's pods are, and were.
package placement

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// annotation, unlike the status, survives a move of the object or a restore. It can name nothing that the spec couldn't.
const annotation = "nacelle.io/placement"

// Record is read by operators of other versions: add fields, never change one.
type Record struct {
	Current Place `json:"current"`
	// Moves counts those that have switched.
	Moves int32 `json:"moves,omitempty"`
	// Former are the places that forward.
	Former []Former `json:"former,omitempty"`
	// Move is nil unless one is under way.
	Move *Move `json:"move,omitempty"`
	// RolledBack keeps the same spec from being tried again.
	RolledBack *Undo `json:"rolledBack,omitempty"`
}

// Place is a namespace of a cluster.
type Place struct {
	// Hosting is nil for the operator's own.
	Hosting *api.Hosting `json:"hosting,omitempty"`
	// Address is zero where the pods were born, and had the endpoint.
	Address cluster.Endpoint `json:"address,omitzero"`
}

// Former is a place that a move has left.
type Former struct {
	Place
	Move int32 `json:"move"`
}

// Move is one attempt.
type Move struct {
	ID    string    `json:"id"`
	To    Place     `json:"to"`
	Began time.Time `json:"began"`
	// Generation is that of the spec that asked for it, and Replicas how many the source had.
	Generation int64 `json:"generation"`
	Replicas   int32 `json:"replicas"`
	// Identity is the ID of the cluster's, and Epoch is higher than any that its data has had on either side.
	Identity string `json:"identity"`
	Epoch    int64  `json:"epoch"`
	// FoundPods and FoundData say what an earlier stay had left at the destination.
	FoundPods bool `json:"foundPods,omitempty"`
	FoundData bool `json:"foundData,omitempty"`
	// Ordered holds while the source may hand its data over, and Switched once it is known to have.
	Ordered  bool `json:"ordered,omitempty"`
	Switched bool `json:"switched,omitempty"`
	// Undo is set while it is rolled back.
	Undo *Undo `json:"undo,omitempty"`
}

// Undo is the decision to roll back.
type Undo struct {
	Why        string    `json:"why"`
	At         time.Time `json:"at"`
	Generation int64     `json:"generation"`
}

// Of returns the record. A control plane that has none is where its spec says.
func Of(plane *api.NacelleControlPlane) (record Record, err error) {
	text, found := plane.Annotations[annotation]
	if !found {
		return Record{Current: Place{Hosting: plane.Spec.Hosting.DeepCopy()}}, nil
	}
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return record, problem.New("InvalidPlacement", "the annotation %s is damaged (%w); set spec.hosting to where the pods are, and remove it", annotation, err)
	}
	return record, nil
}

// Put stores the record in the object.
func (r Record) Put(plane *api.NacelleControlPlane) {
	text, _ := json.Marshal(r) // it has only plain values
	metav1.SetMetaDataAnnotation(&plane.ObjectMeta, annotation, string(text))
}

// Is reports whether hosting names the place in the same words.
func (p Place) Is(hosting *api.Hosting) bool {
	return p.Hosting == hosting || p.Hosting != nil && hosting != nil && *p.Hosting == *hosting
}

// Settled reports whether the pods are where the spec says.
func (r Record) Settled(spec api.ControlPlaneSpec) bool {
	return r.Move == nil && r.Current.Is(spec.Hosting)
}

// Places returns all that have pods, the current one first.
func (r *Record) Places() []*Place {
	places := []*Place{&r.Current}
	for i := range r.Former {
		places = append(places, &r.Former[i].Place)
	}
	if r.Move != nil {
		places = append(places, &r.Move.To)
	}
	return places
}

// Arrive ends the move that is under way.
func (r *Record) Arrive() {
	r.Moves++
	r.Former = append(slices.DeleteFunc(r.Former, func(former Former) bool { return former.Is(r.Move.To.Hosting) }), Former{r.Current, r.Moves})
	r.Current, r.Move, r.RolledBack = r.Move.To, nil, nil
}
