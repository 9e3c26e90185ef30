package rotation

import (
	"slices"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
)

// Acknowledge notes that a replica's server runs with those steps, and reports whether that is news.
func Acknowledge(id *identity.Identity, ordinal int, steps []string) (changed bool) {
	for i := range id.Rotations {
		if r := &id.Rotations[i]; slices.Contains(steps, r.Step()) && !slices.Contains(r.Applied, ordinal) {
			r.Applied, changed = append(r.Applied, ordinal), true
		}
	}
	return changed
}

// Describe returns the running rotations of a control plane with that many replicas.
func Describe(id *identity.Identity, replicas int) []status.Rotation {
	described := []status.Rotation{}
	for _, r := range id.Rotations {
		described = append(described, status.Rotation{
			ID: r.ID, Kind: string(r.Kind), Phase: string(r.Phase), Since: r.Since,
			WaitingFor: r.Waiting.For, Until: r.Waiting.Until, Nodes: r.Waiting.Nodes, Replicas: behind(r, replicas),
		})
	}
	return described
}

func behind(r identity.Rotation, replicas int) (ordinals []int) {
	for ordinal := range max(replicas, 1) {
		if !slices.Contains(r.Applied, ordinal) {
			ordinals = append(ordinals, ordinal)
		}
	}
	return ordinals
}
