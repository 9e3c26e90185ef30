package rundir

import (
	"os"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/moveproto"
)

// State is what the sidecar knows and the server needs, apart from keys. The sidecar writes it last,
// so once it exists, every file that the server needs to start exists too.
type State struct {
	IdentityID string `json:"identityID"`
	// Initialized is set once the cluster's first start has completed.
	Initialized bool              `json:"founded"`
	Recovery    identity.Recovery `json:"recovery,omitzero"`
	Endpoint    cluster.Endpoint  `json:"endpoint,omitzero"`
	// Replicas is the desired number of replicas. If it is 0, as after scaling to zero, etcd's membership is left as it is.
	Replicas int `json:"replicas"`
	// VerifySeconds is the time between two runs of the chart's CronJob that verifies backups, or 0.
	VerifySeconds int64 `json:"verifySeconds,omitempty"`
	// Move is zero unless the tenant is moving, or has moved away.
	Move moveproto.Order `json:"move,omitzero"`
}

// State reads the StateFile.
func (d Dir) State() (State, error) { return ReadJSON[State](d, StateFile) }

// Heartbeat records that the sidecar is alive, by updating the StateFile's modification time.
func (d Dir) Heartbeat() error { return os.Chtimes(d.Path(StateFile), time.Time{}, time.Now()) }

// SinceHeartbeat returns the time since the sidecar's last heartbeat, or 0 if there is no StateFile.
func (d Dir) SinceHeartbeat() time.Duration {
	info, err := os.Stat(d.Path(StateFile))
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}

// Role says whether a replica runs the scheduler and controllers. Only the leader's sidecar writes to the cluster.
type Role string

// These are the contents of the RoleFile.
const (
	// RoleUnknown means that the server hasn't taken part in an election yet, or is not serving its own API.
	RoleUnknown  Role = ""
	RoleLeader   Role = "leading"
	RoleFollower Role = "standby"
)

// Role reads the RoleFile. If it can't be read, the role is unknown.
func (d Dir) Role() Role {
	role, _ := d.Read(RoleFile)
	return Role(role)
}
