package processlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/bugreport"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestTheLogKeepsTheLatestWholeLinesWithinItsLimit(t *testing.T) {
	log := Start(Server, rundir.Dir(t.TempDir()), &bugreport.Redactor{})
	for i := range 10_000 {
		log.Record(fmt.Appendf(nil, "line %d %s\n", i, strings.Repeat("x", i%200)))
	}
	log.Record([]byte(strings.Repeat("y", 1<<20)))
	recent := string(log.Recent())
	if cap(log.recent) > maxLog || len(recent) < maxLog-300 {
		t.Errorf("the log has %d bytes, in a buffer of %d", len(recent), cap(log.recent))
	}
	want.Equal(t, strings.HasPrefix(recent, "line "), true)
	want.Equal(t, strings.HasSuffix(recent, "line 9999 "+strings.Repeat("x", 199)+"\n"+strings.Repeat("y", maxEntry)+" [cut]\n"), true)
}
