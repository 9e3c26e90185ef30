package logging

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
)

// maxHeldLines is how many of the latest entries the filter keeps while it holds them back.
const maxHeldLines = 50

// cacheLagMessage is part of an error that upstream's controllers log while they wait for their cache to show their own
// write. That is normal, so the filter drops it.
var cacheLagMessage = []byte("is not as new as written version")

// filter is klog's output. It drops upstream's info entries unless verbose is set, and rate-limits or holds back its
// warnings and errors. Each call of Write gets one formatted entry, whose first byte is the severity.
//
// It reads klog's formatted bytes because a logr sink can't do this job. logr has no warning level, so klog passes
// warnings and fatal entries to a sink's Info method, where they look like info entries. klog.WriteKlogBuffer keeps
// their severity, but again only as formatted bytes. klog.SetOutputBySeverity isn't enough either: the rate limit needs
// the call site from the header, and a fatal entry writes the stacks of all goroutines to every severity's output.
type filter struct {
	out     io.Writer
	verbose atomic.Bool

	mu      sync.Mutex
	holding bool
	held    [][]byte
	// linesBySite counts the warnings and errors of each call site in the current period.
	linesBySite map[string]int
}

func (f *filter) Write(entry []byte) (int, error) {
	// Fatal entries and their stack traces are dropped here, because klog also prints them to stderr itself.
	severity := entry[:min(1, len(entry))]
	if string(severity) == "F" {
		record(entry)
		Flush()
	}
	isProblem := bytes.ContainsAny(severity, "WE") && !bytes.Contains(entry, cacheLagMessage)
	verbose := f.verbose.Load()
	if !isProblem && (!verbose || string(severity) != "I") {
		return len(entry), nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.holding && !verbose {
		f.held = append(f.held[max(0, len(f.held)-maxHeldLines+1):], bytes.Clone(entry))
	} else if !isProblem || f.withinLimit(entry) {
		// A failed write is ignored: a lost log line must not stop the process.
		_, _ = f.out.Write(entry)
	}
	return len(entry), nil
}

func (f *filter) hold() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.holding = true
}

func (f *filter) resume(printHeld bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if printHeld {
		for _, entry := range f.held { // the Recorder takes each write for one entry, and limits its length
			_, _ = f.out.Write(entry)
		}
	}
	f.holding, f.held = false, nil
}
