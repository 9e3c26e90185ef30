// Package memory tells how close the process is to its memory limit.
package memory

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
)

// Limit returns the Go runtime's limit, which follows the container's, or 0 if there is none.
func Limit() int64 {
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		return limit
	}
	return 0
}

// Live returns how much of the heap the last garbage collection had to keep.
func Live() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// Spare returns how much more can be kept at once. A tenth of the limit is left to stacks and to the collector.
func Spare() int64 {
	limit := Limit()
	if limit == 0 {
		return math.MaxInt64
	}
	return limit/10*9 - Live()
}

// Short reports whether the caches must not grow any more. The rest of the limit
// is for requests in flight, and for the second copy that a cache holds while it is refilled.
func Short() bool {
	limit := Limit()
	return limit > 0 && Live() > limit/100*55
}
