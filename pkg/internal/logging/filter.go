package logging

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
)

const maxHeldLines = 50

// cacheLag is logged as an error by a controller that only waits for its cache to show its own write.
var cacheLag = []byte("is not as new as written version")

// filter receives one klog entry a write, which starts with its severity.
type filter struct {
	out     io.Writer
	passAll atomic.Bool

	mu      sync.Mutex
	holding bool
	held    [][]byte
}

func (f *filter) Write(entry []byte) (int, error) {
	// klog prints fatal entries and their stack to stderr itself.
	severity := entry[:min(1, len(entry))]
	complaint := bytes.ContainsAny(severity, "WE") && !bytes.Contains(entry, cacheLag)
	passAll := f.passAll.Load()
	if !complaint && (!passAll || string(severity) != "I") {
		return len(entry), nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.holding && !passAll {
		f.held = append(f.held[max(0, len(f.held)-maxHeldLines+1):], bytes.Clone(entry))
	} else {
		// klog exits the process on a write error, and a lost log line isn't worth that.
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
		_, _ = f.out.Write(bytes.Join(f.held, nil))
	}
	f.holding, f.held = false, nil
}
