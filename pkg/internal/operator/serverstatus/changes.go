package serverstatus

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// keepUnlessChanged returns the stored summary's parts, except those in which something that matters has changed. If
// status.server has to be written, all its figures are brought up to date.
func keepUnlessChanged(stored, fresh Summary) Summary {
	if saysTheSame(stored.Problem, fresh.Problem) {
		fresh.Problem = stored.Problem
	}
	isNew := func(warning string) bool { return !hasWarning(stored.Warnings, warning) }
	if len(stored.Warnings) != len(fresh.Warnings) || slices.ContainsFunc(fresh.Warnings, isNew) ||
		hasMoved(stored.Database, fresh.Database) || hasMoved(stored.Volume, fresh.Volume) || hasMoved(stored.Memory, fresh.Memory) {
		return fresh
	}
	rest := fresh.ServerStatus
	rest.Warnings, rest.Database, rest.Volume, rest.Memory = stored.Warnings, stored.Database, stored.Volume, stored.Memory
	if equality.Semantic.DeepEqual(rest, stored.ServerStatus) {
		fresh.ServerStatus = stored.ServerStatus
	}
	return fresh
}

// hasMoved reports whether a usage has changed by a twentieth of its limit, or by half of itself and 32 MiB.
// The limit has some leeway too, because the size of a file system in a shared pool, as with ZFS, changes all the time.
func hasMoved(stored, fresh api.Usage) bool {
	distance := func(a, b int64) int64 { return max(a-b, b-a) }
	step := max(stored.UsedBytes/2, 32<<20)
	if stored.LimitBytes > 0 {
		step = min(step, stored.LimitBytes/20)
	}
	return distance(stored.UsedBytes, fresh.UsedBytes) > step || distance(stored.LimitBytes, fresh.LimitBytes) > stored.LimitBytes/20 ||
		(stored == api.Usage{}) != (fresh == api.Usage{})
}
