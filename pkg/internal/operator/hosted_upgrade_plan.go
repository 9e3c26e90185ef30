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
	switch {
	case facts.startsRestore && (!inFirstStep || wanted != running): // the backup decides which version is served
		return tenant.Upgrade{}, nil
	case cmp.Or(chosen, wanted) < applied.Served: // a replica may have risen before it could record that
		return applied, condition.New(api.ReasonVersionSkew,
			"Kubernetes %s can't follow %s; the way back is a restore of the backup from before the upgrade",
			cmp.Or(chosen, wanted), applied.Served)
	case tenant.ChoosesVersion(spec.Hosted):
		return tenant.Upgrade{}, nil
	case wanted == running:
		return applied, nil
	case inFirstStep && wanted == applied.Served:
		return tenant.Upgrade{Served: applied.From.Served}, nil
	case inFirstStep || facts.reported != 0 && facts.reported < applied.Served:
		return applied, condition.New(api.ReasonVersionSkew,
			"the upgrade to Kubernetes %s has not finished; keep spec.version at %s until it has", running, facts.running.Version)
	}
	// A tenant that was already behind its image has been held there by hosted.kubernetesVersion or by a restore, and stays there.
	followsImage := served == running || running == 0 && (facts.remembered == 0 || facts.wasUpgrading)
	if facts.hasData && followsImage && wanted == served+1 {
		return tenant.Upgrade{Served: served, From: facts.running}, nil
	}
	return tenant.Upgrade{}, nil
}
