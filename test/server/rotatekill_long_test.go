//go:build long

package server

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

func TestKillTwiceAtEveryPhaseOfEachRotationAlone(t *testing.T) {
	s := localserver.Start(t)
	before := readIdentity(t, s)
	for kind := range phasesOf {
		killAtEveryPhase(t, s, 2, kind)
	}
	wantAllKeysReplaced(t, before, readIdentity(t, s))
}
