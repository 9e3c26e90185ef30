package fleet

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	sample "github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestRedrawFitsTheTerminal(t *testing.T) {
	var terminal strings.Builder
	redraw := Redraw(&terminal, Scope{Namespace: "a"}, func() (int, int) { return 50, 7 })
	var snapshot Snapshot
	for _, name := range []string{"b", "c", "d", "e", "f"} {
		snapshot.ControlPlanes = append(snapshot.ControlPlanes, sample.Hosted("a", name))
	}
	snapshot.ControlPlanes[4].Status.Server.Nodes.Ready = 2
	draw := func() string {
		terminal.Reset()
		want.NoError(t, redraw(snapshot, Judge(snapshot, Scope{}, time.Now()), time.Now()))
		return strings.TrimSpace(regexp.MustCompile("\x1b\\[[?0-9]*[A-Za-z]").ReplaceAllString(terminal.String(), ""))
	}
	want.Equal(t, draw(), `5 control planes: 1 Warning, 4 Healthy

NAME  TYPE    STATE    VERSION  NODES  FULLEST   …
f     Hosted  Warning  v1.37.3  2/3    memory 25%…
b     Hosted  Healthy  v1.37.3  3/3    memory 25%…
and 3 more`)
	want.Equal(t, draw(), "") // nothing has changed
	snapshot.Lost = errors.New("refused")
	want.Equal(t, strings.HasPrefix(draw(), "Lost the cluster after "), true)
}

func TestLinesIgnoreTheAgeOfABackup(t *testing.T) {
	var out, progress strings.Builder
	show := Lines(&out, &progress, Scope{})
	snapshot := Snapshot{ControlPlanes: []*plane{sample.Hosted("a", "b")}}
	for _, test := range []struct {
		later time.Duration
		lines int
	}{{0, 2}, {3 * time.Hour, 2}, {11 * time.Hour, 3}} { // at the last, it is overdue
		now := time.Now().Add(test.later)
		want.NoError(t, show(snapshot, Judge(snapshot, Scope{}, now), now))
		want.Equal(t, strings.Count(out.String(), "\n"), test.lines)
	}
}

func TestReportsAreNotHealthyWithoutTheCluster(t *testing.T) {
	var out, progress strings.Builder
	show := Reports(&out, &progress, Scope{})
	for _, lost := range []error{nil, nil, errors.New("refused"), errors.New("timeout"), nil} {
		snapshot := Snapshot{ControlPlanes: []*plane{sample.Hosted("a", "b")}, Lost: lost}
		want.NoError(t, show(snapshot, Judge(snapshot, Scope{}, time.Now()), time.Now()))
	}
	want.Equal(t, regexp.MustCompile(`(?m)^\{"healthy":\w+(,"stale":true)?`).FindAllString(out.String(), -1),
		[]string{`{"healthy":true`, `{"healthy":false,"stale":true`, `{"healthy":true`})
	want.Equal(t, strings.Count(progress.String(), "Lost the cluster"), 1)
}
