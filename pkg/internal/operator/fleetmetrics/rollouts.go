package fleetmetrics

import api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"

var (
	rolloutPhase  = newDesc("nacelle_rollout_phase", "Always 1. The label says which phase a rollout is in.", "phase")
	rolloutPlanes = newDesc("nacelle_rollout_control_planes", "How many of a rollout's control planes are in a phase.", "phase")
)

func collectRollout(gauge gaugeFunc, status api.RolloutStatus) {
	if status.Phase != "" {
		gauge(rolloutPhase, 1, string(status.Phase))
	}
	counts := map[api.TenantPhase]int64{}
	for _, tenant := range status.Tenants {
		counts[tenant.Phase]++
	}
	for phase, count := range counts {
		gauge(rolloutPlanes, count, string(phase))
	}
}
