package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// chosenVersion returns the minor version of Kubernetes that the tenant has been set to serve, or zero if that follows the image.
// While the identity can't be read, it returns the version in the status, so that the status doesn't rise by mistake.
func (h hostedBackend) chosenVersion(ctx context.Context, current site) cluster.Minor {
	if served := current.Upgrade().Served; served != 0 { // the identity may not have it yet
		return served
	}
	id, err := current.KnownIdentity(ctx)
	if id == nil || err != nil {
		return cluster.MinorOf(h.plane.Status.Version)
	}
	return id.KubernetesVersion
}

// identityOrEmpty returns an empty identity if there is none or it can't be read. That must not block a change that fixes it.
func identityOrEmpty(ctx context.Context, current site) *identity.Identity {
	id, err := current.KnownIdentity(ctx)
	if id == nil || err != nil {
		return &identity.Identity{}
	}
	return id
}

// checkVersion calls checkVersionChange with what is known of the tenant's data.
func (h hostedBackend) checkVersion(ctx context.Context, current site, request tenant.Request) error {
	if request.Upgrade.Served != 0 { // planUpgrade has checked the versions
		return nil
	}
	spec, id := request.Spec, identityOrEmpty(ctx, current)
	// A restore replaces the data, so it may change to any version. restore.from may stay in the spec after that.
	changesRestoredData := spec.Hosted.KubernetesVersion != "" && slices.Contains(id.RestoredFrom, spec.Hosted.Restore.From)
	if current.MayRestore(spec) && !changesRestoredData {
		return checkVersionChange(spec, "", 0)
	}
	return checkVersionChange(spec, h.plane.Status.Version, id.KubernetesVersion)
}

// checkVersionChange refuses a spec whose version can't follow the one that is running, which is empty if there is none.
// remembered is the minor version in the tenant's identity.
// The server checks this too, but only after a working pod has been replaced.
func checkVersionChange(spec api.ControlPlaneSpec, running string, remembered cluster.Minor) error {
	var chosen cluster.Minor
	if text := spec.Hosted.KubernetesVersion; text != "" {
		if err := chosen.UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("hosted.kubernetesVersion: %w", err)
		}
	}
	chosen = cmp.Or(chosen, remembered)
	if image := cluster.MinorOf(spec.Version); chosen != 0 && (chosen > image || chosen < image.Oldest()) {
		return condition.New(api.ReasonVersionSkew,
			"Kubernetes %s serves %s to %s, but not %s; change spec.version or hosted.kubernetesVersion",
			spec.Version, image.Oldest(), image, chosen)
	}
	// The status changes only at the end of a rollout. Until then, some replicas may have risen, or a restore may have gone back.
	if remembered != 0 && (chosen < remembered || cluster.MinorOf(running) > remembered) {
		running = remembered.ServedBy(spec.Version)
	}
	next := chosen.ServedBy(spec.Version)
	if running != "" && cluster.CheckUpgrade("the control plane", running, next) != nil {
		return condition.New(api.ReasonVersionSkew,
			"Kubernetes %s can't follow %s; upgrade by one minor version at a time, and go back only by a restore", next, running)
	}
	return nil
}
