package history

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func write(from, to string, outcome Outcome, version int64) Operation {
	return Operation{Key: "a", Write: true, From: from, To: to, Outcome: outcome, Version: version}
}

func read(value string) Operation { return Operation{Key: "a", To: value, Outcome: Acknowledged} }

func inTurn(operations ...Operation) *History {
	h := &History{}
	for i, operation := range operations {
		operation.Call, operation.Return = time.Duration(2*i), time.Duration(2*i+1)
		h.Add(operation)
	}
	return h
}

func TestCheckOperations(t *testing.T) {
	const illegal = "the operations on a are not linearizable"
	created := write("", "1", Acknowledged, 1)
	for name, test := range map[string]struct {
		history *History
		problem string
	}{
		"nothing wrong":                 {inTurn(created, read("1"), write("1", "2", Acknowledged, 2), write("1", "3", Refused, 0), read("2")), ""},
		"an unknown write that is late": {inTurn(created, write("1", "2", Unknown, 0), read("1"), read("2")), ""},
		"an unknown write that is not":  {inTurn(created, write("1", "2", Unknown, 0), read("1")), ""},
		"an unknown deletion":           {inTurn(created, write("1", "", Unknown, 0), read("1"), read("")), ""},
		"a lost update":                 {inTurn(created, write("1", "2", Acknowledged, 2), read("1")), illegal},
		"a lost object":                 {inTurn(created, read("")), illegal},
		"a lost deletion":               {inTurn(created, write("1", "", Acknowledged, 0), read("1")), illegal},
		"a write that was read, lost":   {inTurn(created, write("1", "2", Unknown, 0), read("2"), read("1")), illegal},
		"two winners":                   {inTurn(created, write("1", "2", Acknowledged, 2), write("1", "3", Acknowledged, 3), read("3")), illegal},
		"a refused write that happened": {inTurn(created, write("1", "2", Refused, 0), read("2")), illegal},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			want.Error(t, test.history.CheckOperations(dir), test.problem)
			_, err := os.Stat(filepath.Join(dir, "a.html"))
			want.Equal(t, err == nil, test.problem != "")
		})
	}
}

func TestCheckWatches(t *testing.T) {
	a1, a2, a3, b1 := Event{"a", "", "1", 11}, Event{"a", "1", "2", 12}, Event{"a", "2", "3", 15}, Event{"b", "", "4", 13}
	for name, test := range map[string]struct {
		watch   Watch
		problem string
	}{
		"all of it":                 {Watch{Events: []Event{a1, a2, b1, a3}}, ""},
		"from a list":               {Watch{Version: 12, Listed: map[string]string{"a": "2"}, Events: []Event{b1}}, ""},
		"a missed event":            {Watch{Events: []Event{a1, a2, a3}}, "missed {Key:b"},
		"a missed unknown write":    {Watch{Events: []Event{a1, b1, a3}}, `missed the change from "1"`},
		"a list that lacks a write": {Watch{Version: 13, Listed: map[string]string{"a": "1"}, Events: []Event{a3}}, `missed the change from "1"`},
		"reordered events":          {Watch{Events: []Event{a1, b1, a2, a3}}, "out of order"},
		"a repeated event":          {Watch{Events: []Event{a1, a1}}, "out of order"},
		"an invented event":         {Watch{Events: []Event{{"a", "", "9", 10}}}, "nobody wrote"},
		"a version used twice":      {Watch{Events: []Event{a1, {"a", "1", "2", 13}}}, "one version is both"},
	} {
		t.Run(name, func(t *testing.T) {
			h := inTurn(write("", "1", Acknowledged, 11), write("1", "2", Unknown, 0), write("2", "3", Acknowledged, 15),
				Operation{Key: "b", Write: true, To: "4", Outcome: Acknowledged, Version: 13})
			h.AddWatch(test.watch)
			want.Error(t, h.CheckWatches(), test.problem)
		})
	}
}
