package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// CheckWatches fails if a watch missed, repeated, reordered or invented an event. The truth is
// every acknowledged write, and whatever any watch saw.
func (h *History) CheckWatches() error {
	changes, err := h.changes()
	if err != nil {
		return err
	}
	versions := slices.Sorted(maps.Keys(changes))
	var problems []error
	for _, watch := range h.Watches {
		if err := watch.check(versions, changes); err != nil {
			problems = append(problems, fmt.Errorf("watcher %d, from version %d: %w", watch.Client, watch.Version, err))
		}
	}
	return errors.Join(problems...)
}

func (h *History) changes() (map[int64]Event, error) {
	var known []Event
	attempted := map[Event]bool{}
	for _, operation := range h.Operations {
		change := Event{Key: operation.Key, From: operation.From, To: operation.To}
		if operation.Write && operation.Outcome != Refused {
			attempted[change] = true
		}
		if change.Version = operation.Version; change.Version != 0 {
			known = append(known, change)
		}
	}
	for _, watch := range h.Watches {
		known = append(known, watch.Events...)
	}
	changes := map[int64]Event{}
	for _, change := range known {
		if !attempted[Event{Key: change.Key, From: change.From, To: change.To}] {
			return nil, fmt.Errorf("a watch saw %+v, which nobody wrote", change)
		}
		if other, found := changes[change.Version]; found && other != change {
			return nil, fmt.Errorf("one version is both %+v and %+v", other, change)
		}
		changes[change.Version] = change
	}
	return changes, nil
}

func (w Watch) check(versions []int64, changes map[int64]Event) error {
	last := w.Version
	for _, event := range w.Events {
		if event.Version <= last {
			return fmt.Errorf("out of order: %+v came after version %d", event, last)
		}
		last = event.Version
	}
	values := map[string]string{}
	maps.Copy(values, w.Listed)
	next, _ := slices.BinarySearch(versions, w.Version+1)
	for i, event := range w.Events {
		if due := versions[next+i]; due != event.Version {
			return fmt.Errorf("missed %+v", changes[due])
		}
		// This finds a gap that nobody else saw.
		if values[event.Key] != event.From {
			return fmt.Errorf("missed the change from %q that led to %+v", values[event.Key], event)
		}
		values[event.Key] = event.To
	}
	return nil
}
