//go:build long

package server

import (
	"regexp"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestAStalledBackupFromAfarMakesWayForTheNext takes a minute, which is how long the server waits for a client.
func TestAStalledBackupFromAfarMakesWayForTheNext(t *testing.T) {
	t.Parallel()
	a := startWithAfar(t, "--snapshot-allow-remote")
	fillWithRandomData(t, a.server)
	save := beginSlowSave(t, a)
	wantRefusal(t, a.as(t, "admin", "snapshot save second"), "already sending a backup")
	a.server.AwaitLog(t, regexp.MustCompile("The backup was not sent completely"))
	awaitSaved(t, a, "admin", "second").OK(t)
	_, err := save.finish(t)
	want.Error(t, err, "was interrupted")
}
