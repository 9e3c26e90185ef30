package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
)

// watchPause is the least time between two updates of the output, so that a burst of changes is shown once.
const watchPause = 200 * time.Millisecond

// Printer shows the fleet each time that `nacelle fleet --watch` judges it.
type Printer func(Snapshot, Fleet, time.Time) error

// Watch calls show after each change, until ctx ends. It also does so every second, as a backup grows old without any change.
func (f *Follower) Watch(ctx context.Context, show Printer) error {
	for {
		snapshot, now := f.Snapshot(), time.Now()
		if err := show(snapshot, Judge(snapshot, f.Scope, now), now); err != nil {
			return err
		}
		if !lifecycle.Sleep(ctx, watchPause) || !f.Changed.Wait(ctx, time.Second) {
			return nil
		}
	}
}

// notices returns the lines that go with the table.
func notices(snapshot Snapshot, fleet Fleet, scope Scope) []string {
	if snapshot.Lost != nil {
		return []string{fmt.Sprintf("Lost the cluster after %s, and trying again: %s",
			snapshot.LostAt.Format(time.TimeOnly), oneLine(strings.ReplaceAll(snapshot.Lost.Error(), "\n", ". ")))}
	}
	summary := fleet.Summary()
	if len(fleet.Members) == 0 {
		summary = "Waiting: " + scope.NoMatch()
	}
	return append([]string{summary}, fleet.RolloutLines(snapshot.RolloutsErr)...)
}

// Redraw returns a Printer that fills a terminal with as many of the worst control planes as fit.
func Redraw(terminal io.Writer, scope Scope, size func() (width, height int)) Printer {
	// The lines are cut by characters. Wrapping is off as well, because some characters are two columns wide.
	const home, noWrap, wrap, clearLine, clearBelow = "\x1b[H", "\x1b[?7l", "\x1b[?7h", "\x1b[2K", "\x1b[J"
	var shown string
	return func(snapshot Snapshot, fleet Fleet, now time.Time) error {
		width, height := size()
		lines := append(notices(snapshot, fleet, scope), "")
		for line := range strings.Lines(fleet.Table(scope, now)) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
		if room := max(height-1, 2); len(lines) > room { // the last line is the cursor's
			lines = append(lines[:room-1], fmt.Sprintf("and %d more", min(len(lines)-room+1, len(fleet.Members))))
		}
		var screen strings.Builder
		for _, line := range lines {
			screen.WriteString(clearLine + shorten(line, width) + "\n")
		}
		if screen.String() == shown {
			return nil
		}
		scroll := ""
		if shown == "" { // keep what the terminal showed before
			scroll = strings.Repeat("\n", height)
		}
		shown = screen.String()
		_, err := io.WriteString(terminal, scroll+home+noWrap+shown+clearBelow+wrap)
		return err
	}
}

// Lines returns a Printer that prints the table once, and then the line of each control plane that has changed.
func Lines(out, progress io.Writer, scope Scope) Printer {
	notify := newNotifier(progress, scope)
	shown, hasHeading := map[string]row{}, false
	return func(snapshot Snapshot, fleet Fleet, now time.Time) error {
		notify(snapshot, fleet)
		if snapshot.Lost != nil {
			return nil //nolint:nilerr // notify has reported it, and the watch goes on
		}
		// Every row is aligned, also those that aren't printed, so that the columns stay where they are.
		rows, isNew := []row{heading()}, []bool{!hasHeading && len(fleet.Members) > 0}
		hasHeading = hasHeading || isNew[0]
		gone := maps.Clone(shown)
		for _, member := range fleet.Members {
			key, current := member.Key(), rowOf(member, now)
			rows = append(rows, current)
			current.backup = "" // it changes with the time alone
			isNew = append(isNew, shown[key] != current)
			shown[key] = current
			delete(gone, key)
		}
		for _, key := range slices.Sorted(maps.Keys(gone)) {
			last := gone[key]
			rows = append(rows, row{last.namespace, last.name, last.planeType, "Gone", none, none, none, none, ""})
			isNew = append(isNew, true)
			delete(shown, key)
		}
		var text strings.Builder
		for i, line := range align(rows, scope) {
			if isNew[i] {
				text.WriteString(line + "\n")
			}
		}
		_, err := io.WriteString(out, text.String())
		return err
	}
}

// Reports returns a Printer that prints the Report as one line of JSON, and again whenever it has changed.
func Reports(out, progress io.Writer, scope Scope) Printer {
	notify := newNotifier(progress, scope)
	var shown Report
	return func(snapshot Snapshot, fleet Fleet, _ time.Time) error {
		notify(snapshot, fleet)
		report := fleet.Report()
		report.Stale = snapshot.Lost != nil
		report.Healthy = report.Healthy && !report.Stale
		if reflect.DeepEqual(report, shown) {
			return nil
		}
		shown = report
		return json.NewEncoder(out).Encode(report)
	}
}

// newNotifier returns a function that prints the notices that its last call didn't have.
func newNotifier(progress io.Writer, scope Scope) func(Snapshot, Fleet) {
	var shown []string
	wasLost := false
	return func(snapshot Snapshot, fleet Fleet) {
		isLost := snapshot.Lost != nil
		switch {
		case wasLost && isLost: // each attempt may fail in another way
			return
		case wasLost:
			fmt.Fprintln(progress, "The cluster answers again")
		}
		lines := notices(snapshot, fleet, scope)
		for _, line := range lines {
			if !slices.Contains(shown, line) {
				fmt.Fprintln(progress, line)
			}
		}
		shown, wasLost = lines, isLost
	}
}
