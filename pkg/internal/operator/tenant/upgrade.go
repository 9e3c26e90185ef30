package tenant

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// servedVariable tells a server which version to serve. The chart sets it from kubernetesVersion.
var servedVariable = config.Variable("kubernetes-version")

// Upgrade is the state of an upgrade to the next minor version. It is part of the revision, so it changes in the same write as
// the pods, and an operator that restarts goes on from it. It is zero for a tenant that the operator has never upgraded.
type Upgrade struct {
	// Served is the version that the operator tells the servers to serve. In the first step it is one behind the image.
	// It stays set after the second, because removing it would replace the pods again.
	Served cluster.Minor `json:"served,omitzero"`
	// From is set during the first step, and after going back for as long as hosted.image is still the new image.
	From Former `json:"from,omitzero"`
	// ReadyAt is when all replicas were first seen to be ready on the new image.
	ReadyAt time.Time `json:"readyAt,omitzero"`
	// Calls is set during the first step, if the former server kept no record of API calls.
	Calls FormerCalls `json:"calls,omitzero"`
}

// FormerCalls names the APIs that the next version removes, and that had been called when an upgrade began.
type FormerCalls struct {
	// Findings are the IDs of the findings, separated by spaces.
	Findings string    `json:"findings"`
	SeenAt   time.Time `json:"seenAt"`
}

// Former is what the pods ran before an upgrade, and run again if it is undone.
type Former struct {
	Version  string        `json:"version"`
	Image    string        `json:"image"`
	OwnImage bool          `json:"ownImage,omitempty"`
	Served   cluster.Minor `json:"served,omitzero"`
}

// InFirstStep reports whether pods of the given version are told to serve an older one.
func (u Upgrade) InFirstStep(version string) bool {
	return u.Served != 0 && u.Served < cluster.MinorOf(version)
}

// Upgrade returns the state that was last applied. It is zero if the tenant doesn't exist.
func (t *Tenant) Upgrade() Upgrade {
	if t.last == nil {
		return Upgrade{}
	}
	return t.last.Upgrade
}

// Running returns what the pods were last rendered for. It is zero if the tenant doesn't exist.
func (t *Tenant) Running() Former {
	if t.last == nil {
		return Former{}
	}
	return Former{Version: t.last.Version, Image: t.last.Image, OwnImage: t.last.OwnImage, Served: t.last.Upgrade.Served}
}

// ChoosesVersion reports whether the spec itself says which version to serve.
func ChoosesVersion(spec api.HostedSpec) bool {
	return spec.KubernetesVersion != "" ||
		slices.ContainsFunc(spec.ExtraEnv, func(env corev1.EnvVar) bool { return env.Name == servedVariable })
}

// imageForUpgrade returns the image that the next revision must have in place of the operator's current one, or "".
func (r *revision) imageForUpgrade(next *revision) string {
	switch from := r.Upgrade.From; {
	case next.OwnImage:
		return ""
	case next.Version == from.Version && !from.OwnImage: // the operator itself may no longer have an image for that version
		return from.Image
	case next.Version == r.Version && next.Upgrade.Served > r.Upgrade.Served && !r.OwnImage: // the second step keeps what was tried
		return r.Image
	}
	return ""
}
