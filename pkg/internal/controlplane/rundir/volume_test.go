package rundir

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAVolumeGrowsOnlyAsFarAsItsFileSystem(t *testing.T) {
	dir := t.TempDir()
	space, err := diskspace.At(dir)
	want.NoError(t, err)
	for _, test := range []struct{ configured, reported, size int64 }{
		{100, 0, 100},
		{100, 50, 50},
		{100, 200, 200},
		{100, 2 * space.Size, space.Size},
		{2 * space.Size, 3 * space.Size, 2 * space.Size}, // growing never lowers the size
	} {
		want.Equal(t, Volume{Bytes: test.reported}.Size(test.configured, dir), test.size)
	}
}
