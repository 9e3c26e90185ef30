//go:build lab && long

package robustness

import (
	"math/rand/v2"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTwoHundredFaults(t *testing.T) {
	seed := seed(t, uint64(rand.Uint32()))
	common := []fault{kill, pause, partition, fullDisk, powerLoss, killInSnapshot, killInDefragment}
	stalls := []fault{stallAtStart, stall, stall, stall}
	for replicas, faults := range map[int][]fault{
		1: slices.Concat(slices.Repeat(common, 17), stalls, []fault{stall, stall}, slices.Repeat([]fault{powerLoss}, 5)),
		3: slices.Concat(slices.Repeat(common, 8), stalls, slices.Repeat([]fault{lostVolume}, 10)),
	} {
		t.Run(replicaCount(replicas), func(t *testing.T) {
			t.Parallel()
			survive(t, replicas, seed, faults)
		})
	}
}

func TestEveryHeavyList(t *testing.T) {
	startCluster(t, 1, uncachedSecrets).listHeavily(
		heavyList{"cached protobuf", "configmaps?resourceVersion=0", protobuf},
		heavyList{"cached, in pages", "configmaps?limit=500", "application/json"},
		heavyList{"indented JSON", "configmaps?pretty=true", "application/json"},
		heavyList{"a table of whole objects", "configmaps?includeObject=Object", "application/json;as=Table;v=v1;g=meta.k8s.io"},
		heavyList{"YAML", "configmaps", "application/yaml"},
		heavyList{"uncached protobuf", "secrets", protobuf},
		heavyList{"uncached JSON", "secrets", "application/json"},
	)
}

func TestFloodOfUpdates(t *testing.T) {
	c := startCluster(t, 1)
	c.floodWithUpdates(c.replicas[0], 2*memoryLimit)
}

// The replica that runs the controllers holds more of each object than the one that takes the writes.
func TestFloodsThroughAStandby(t *testing.T) {
	c := startCluster(t, 3)
	lease, err := c.replicas[0].client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "nacelle-controllers", metav1.GetOptions{})
	want.NoError(t, err)
	standby := c.replicas[slices.IndexFunc(c.replicas, func(r *replica) bool { return r.Name != *lease.Spec.HolderIdentity })]
	c.floodWithUpdates(standby, memoryLimit)
	c.floodWithObjects(standby)
}
