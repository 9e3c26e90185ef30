package cluster

import "encoding/json"

// MoveAnnotation holds a MoveOrder, on a tenant's StatefulSet.
const MoveAnnotation = "nacelle.io/move"

// MoveRole is the part that one StatefulSet has in a tenant's move to another hosting cluster.
type MoveRole string

// The roles.
const (
	// Leave lets the server hand its data over.
	Leave MoveRole = "leave"
	// Stay takes that back, unless it has happened.
	Stay MoveRole = "stay"
	// Arrive has the server fetch the data before it starts.
	Arrive MoveRole = "arrive"
	// Left marks the pods that only forward. What keeps them from serving is on their volume.
	Left MoveRole = "left"
)

// MoveOrder is the operator's word to a tenant's server. Other versions read it: add fields, never change one.
type MoveOrder struct {
	// ID tells one attempt from another.
	ID   string   `json:"id"`
	Role MoveRole `json:"role"`
	// Peer is the address of the other side.
	Peer Endpoint `json:"peer,omitzero"`
	// Epoch is the one that the data will have when it has arrived.
	Epoch int64 `json:"epoch,omitempty"`
}

// ParseMoveOrder returns the zero order for anything that isn't one.
func ParseMoveOrder(annotation string) (order MoveOrder) {
	if json.Unmarshal([]byte(annotation), &order) != nil {
		return MoveOrder{}
	}
	return order
}

func (o MoveOrder) String() string {
	text, _ := json.Marshal(o) // it has only strings and numbers
	return string(text)
}

// Is reports whether the order gives that role in that move.
func (o MoveOrder) Is(role MoveRole, id string) bool { return o.Role == role && o.ID == id }
