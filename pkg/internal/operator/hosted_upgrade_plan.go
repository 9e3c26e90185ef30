package operator

import (
	"cmp"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// upgradeFacts is what decides whether a spec begins, continues or undoes an upgrade.
type upgradeFacts struct {
	// running and applied are zero if there is no StatefulSet.
	running tenant.Former
	applied tenant.Upgrade
	// remembered is the version in the tenant's identity, and reported the one in the status. Each may be zero.
	remembered, reported cluster.Minor
	hasData              bool
	// startsRestore means that the spec names a backup that the pods don't have yet.
	startsRestore bool
	// wasUpgrading means that the status shows an upgrade in progress.
	wasUpgrading bool
}

// planUpgrade returns the state of the upgrade to apply with a spec. It never begins the second step; advanceUpgrade does.
func planUpgrade(spec api.ControlPlaneSpec, facts upgradeFacts) (tenant.Upgrade, error) {
	applied, wanted, running := facts.applied, cluster.MinorOf(spec.Version), cluster.MinorOf(facts.running.Version)
	inFirstStep := applied.InFirstStep(facts.running.Version)
	chosen := cluster.MinorOf(spec.Hosted.KubernetesVersion + ".0")
	served := cmp.Or(facts.remembered, facts.reported, running)
	// hosted.kubernetesVersion pauses a first step if it names the version that is served anyway.
	isPaused := chosen == applied.Served && (wanted == running || wanted == applied.Served)
	isUndecided := inFirstStep || applied.From.Version != ""
	switch {
	case facts.startsRestore && (!inFirstStep || wanted != running): // the backup decides which version is served
		return tenant.Upgrade{}, nil
	case cmp.Or(chosen, wanted) < applied.Served: // a replica may have risen before it could record that
		return applied, condition.New(api.ReasonVersionSkew,
			"Kubernetes %s can't follow %s; the way back is a restore of the backup from before the upgrade",
			cmp.Or(chosen, wanted), applied.Served)
	case tenant.ChoosesVersion(spec.Hosted) && (!isUndecided || !isPaused):
		return tenant.Upgrade{}, nil
	case isUndecided && wanted == applied.Served:
		return planWayBack(spec.Hosted.Image, facts), nil
	case wanted == running:
		return applied, nil
	case inFirstStep || facts.reported != 0 && facts.reported < applied.Served:
		return applied, condition.New(api.ReasonVersionSkew,
			"the upgrade to Kubernetes %s has not finished; keep spec.version at %s until it has", running, facts.running.Version)
	}
	// A tenant that was already behind its image has been held there by hosted.kubernetesVersion or by a restore, and stays there.
	followsImage := served == running || running == 0 && (facts.remembered == 0 || facts.wasUpgrading)
	if facts.hasData && followsImage && wanted == served+1 {
		return tenant.Upgrade{Served: served, From: cmp.Or(applied.From, facts.running)}, nil
	}
	return tenant.Upgrade{}, nil
}

// planWayBack returns the state that undoes a first step. ownImage is hosted.image. Unless that is the former image, it may
// hold the next version, which a server would rise to if it were no longer told what to serve.
func planWayBack(ownImage string, facts upgradeFacts) tenant.Upgrade {
	applied := facts.applied
	switch ownImage {
	case "", applied.From.Image:
		return tenant.Upgrade{Served: applied.From.Served}
	case facts.running.Image: // only spec.version has gone back so far, so the agent keeps the former image
		return tenant.Upgrade{Served: applied.Served, From: applied.From}
	}
	return tenant.Upgrade{Served: applied.Served}
}
