package memory

import (
	"runtime/debug"
	"sync"
)

// gcPercent is the state behind GOGC, which both the load and a large request have a say in.
var gcPercent struct {
	sync.Mutex
	// most is 0 unless LimitGarbage is in effect. wanted is the headroom to return to afterwards.
	most, wanted int
}

// setHeadroom sets GOGC, as far as LimitGarbage allows.
func setHeadroom(percent int) {
	gcPercent.Lock()
	defer gcPercent.Unlock()
	applyHeadroom(percent)
}

func applyHeadroom(percent int) {
	gcPercent.wanted = percent
	if most := gcPercent.most; most > 0 && (percent > most || percent < 0) { // GOGC=off is negative
		percent = most
	}
	debug.SetGCPercent(percent)
}

// LimitGarbage leaves room for the heap to grow by bytes in a few large allocations, until done is called. Only one request may
// use it at a time.
//
// Go's memory limit is not enough for those. It starts a collection once the heap nears the limit, but doesn't delay the
// allocation, which can take a heap that is half garbage far beyond it.
func LimitGarbage(bytes int64) (done func()) {
	spare, peak := Available()-bytes, LiveHeap()+bytes
	gcPercent.Lock()
	defer gcPercent.Unlock()
	gcPercent.most = int(max(idleHeadroom, min(startupHeadroom, 100*float64(spare)/float64(peak))))
	applyHeadroom(debug.SetGCPercent(gcPercent.most))
	return func() {
		gcPercent.Lock()
		defer gcPercent.Unlock()
		gcPercent.most = 0
		applyHeadroom(gcPercent.wanted)
	}
}
