package rundir

import (
	"os"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

// State is what the sidecar knows and the server needs, apart from keys. It is
// written last, so once it exists, so does every other file.
type State struct {
	IdentityID string            `json:"identityID"`
	Founded    bool              `json:"founded"`
	Recovery   identity.Recovery `json:"recovery,omitzero"`
	Endpoint   cluster.Endpoint  `json:"endpoint,omitzero"`
	// Replicas is how many are wanted. 0, as after scaling to nothing, changes no membership.
	Replicas int `json:"replicas"`
	// Move is zero unless the tenant is moving, or has moved away.
	Move cluster.MoveOrder `json:"move,omitzero"`
}

// State reads the StateFile.
func (d Dir) State() (State, error) { return ReadJSON[State](d, StateFile) }

// Heartbeat says that the sidecar is alive.
func (d Dir) Heartbeat() error { return os.Chtimes(d.Path(StateFile), time.Time{}, time.Now()) }

// SinceHeartbeat returns how long the sidecar has been silent.
func (d Dir) SinceHeartbeat() time.Duration {
	info, err := os.Stat(d.Path(StateFile))
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}

// What a server writes to the RoleFile. Until it has decided, the file is empty.
const (
	Leading = "leading"
	Standby = "standby"
)
