// Package memory reports how close the process is to its memory limit, and tunes the garbage collector to the load. The
// server uses it to refuse work that would not fit, and the server and the sidecar use it to keep their idle memory
// low.
//
// Do not add imports. Go must initialize this package early, so that the collector can be tuned before the large
// Kubernetes packages are initialized.
package memory

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// Limit returns the Go runtime's memory limit in bytes, or 0 if there is none. The limit is derived from the
// container's.
func Limit() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		return limit
	}
	return 0
}

// LiveHeap returns the bytes of heap that were still in use after the last garbage collection.
func LiveHeap() int64 { return int64(read("/gc/heap/live:bytes")) }

func read(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Available returns how many more bytes the live heap can grow by. It reserves a tenth of the limit for stacks and the
// garbage collector.
func Available() int64 {
	limit := Limit()
	if limit == 0 {
		return math.MaxInt64
	}
	return limit/10*9 - LiveHeap()
}

// IsLow reports whether memory is so low that the caches must stop growing. The rest of the limit is needed for
// requests in flight, and for the second copy of its data that a cache holds while it is refilled.
func IsLow() bool {
	if before := wasLow.Load(); before != nil {
		return *before
	}
	threshold := LowThreshold()
	return threshold > 0 && LiveHeap() > threshold
}

// LowThreshold returns the live heap above which memory is low, or 0 if there is no limit.
func LowThreshold() int64 { return Limit() / 100 * 55 }

// wasLow is what IsLow answers while IgnoreSpike is in effect, and nil at other times.
var wasLow atomic.Pointer[bool]

// IgnoreSpike makes IsLow keep its answer until done is called. It is for a request that uses much memory for a short time,
// which is no reason to refuse writes. Only one request may use it at a time.
func IgnoreSpike() (done func()) {
	wasLow.Store(new(IsLow()))
	return func() {
		Collect()
		wasLow.Store(nil)
	}
}

// Collect brings LiveHeap up to date. It runs two collections, because the buffers in a sync.Pool outlive the first.
func Collect() {
	runtime.GC()
	runtime.GC()
}
