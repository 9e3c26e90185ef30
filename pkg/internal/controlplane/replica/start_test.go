package replica

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAReplicaAsksToJoinOnlyOnceItsVolumeHasGrown(t *testing.T) {
	t.Parallel()
	f := newTenant(t, 3)
	f.kill(0, 1) // so that the attempt ends with the request to join
	joining := f.replicas[2]
	try := func(volume rundir.Volume) error {
		want.NoError(t, rundir.WriteJSON(f.run, rundir.VolumeFile, volume))
		want.Error(t, joining.tryRunMember(t.Context(), nil), errRetry.Error())
		return joining.Quorum.Err()
	}
	want.Error(t, try(rundir.Volume{TooSmall: true, Notice: "It is growing."}), "the size that the other replicas use. It is growing.")
	want.Error(t, try(rundir.Volume{}), "waits to copy it from the others")
}
