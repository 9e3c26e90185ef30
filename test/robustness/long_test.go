//go:build lab && long

package robustness

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTwoHundredFaults(t *testing.T) {
	seed := seed(t, uint64(rand.Uint32()))
	common := []fault{kill, pause, partition, fullDisk, powerLoss, killInSnapshot, killInDefragment}
	stalls := []fault{stallAtStart, stall, stall, stall, stall}
	for replicas, faults := range map[int][]fault{
		1: slices.Concat(slices.Repeat(common, 15), stalls, slices.Repeat([]fault{powerLoss}, 5)),
		3: slices.Concat(slices.Repeat(common, 10), stalls, slices.Repeat([]fault{lostVolume}, 10)),
	} {
		t.Run(replicaCount(replicas), func(t *testing.T) {
			t.Parallel()
			survive(t, replicas, seed, faults)
		})
	}
}
