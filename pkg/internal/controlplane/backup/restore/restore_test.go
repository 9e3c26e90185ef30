package restore

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestACopyDoesNotPushANodeIntoEviction(t *testing.T) {
	const gibibyte = 1 << 30
	for free, problem := range map[int64]string{
		20: "", 19: "must leave 15.0 GiB", 14: "must leave 10.0 GiB", 9: "must leave 5.0 GiB",
	} {
		space := diskspace.Space{Size: 100 * gibibyte, Free: free * gibibyte, Known: true}
		want.Error(t, Job{OnNodeDisk: true}.checkSpace(space, 2*gibibyte), problem)
		want.NoError(t, Job{}.checkSpace(space, 2*gibibyte))
	}
	justAbove := diskspace.Space{Size: 100 * gibibyte, Free: 10*gibibyte + 1, Known: true}
	want.NoError(t, Job{OnNodeDisk: true}.checkSpace(justAbove, 64<<20))
	want.Error(t, Job{OnNodeDisk: true}.checkSpace(justAbove, 65<<20), "must leave 10.0 GiB")
	want.Error(t, Job{}.checkSpace(diskspace.Space{Size: 100 * gibibyte, Free: 4 * gibibyte}, 2*gibibyte), "the backup needs 4.1 GiB")
}
