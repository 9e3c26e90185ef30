package memory

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// Headroom is the value of GOGC: how far the heap may grow between collections, in percent of the live heap.
const (
	startupHeadroom = 1000 // until the first collection, which thus comes at 40 MiB
	burstHeadroom   = 125  // the maximum for a small heap during a burst of allocations
	busyHeadroom    = 58   // the maximum otherwise
	idleHeadroom    = 8    // the minimum
)

const (
	// targetGCInterval is the time between collections at which they cost little CPU.
	targetGCInterval = 10 * time.Second
	// adjustInterval is how often the headroom may be lowered.
	adjustInterval = 5 * time.Second
	// If a small heap would be collected more often than burstGCInterval, it may grow by up to maxBurstBytes.
	burstGCInterval = 2 * time.Second
	maxBurstBytes   = 128 << 20
	// minReleaseBytes is the least memory that is worth the two collections that release it.
	minReleaseBytes = 4 << 20
)

// DeferGC skips the first garbage collections of a start, when almost everything that is allocated stays in use. It does
// nothing if GOGC is set. Call TuneGC after startup.
//
// The later collections are not deferred. Go never moves objects, so the garbage between those that stay would leave gaps
// that take memory for as long as the process runs.
func DeferGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	setHeadroom(startupHeadroom)
	afterCollections(func() bool {
		startup.Lock()
		defer startup.Unlock()
		if !startup.ended {
			setHeadroom(int(max(busyHeadroom, 100*startup.garbageBytes/max(LiveHeap(), 1))))
		}
		return !startup.ended
	})
}

// startup is what DeferGC needs to know until TuneGC takes over.
var startup struct {
	sync.Mutex
	garbageBytes int64
	ended        bool
}

// ExpectToRead lets the heap grow further between the collections of a start that reads this many bytes. The heap is still
// small then, so reading a large database would otherwise cause a collection every few milliseconds.
func ExpectToRead(bytes int64) {
	startup.Lock()
	defer startup.Unlock()
	startup.garbageBytes = min(bytes, maxBurstBytes)
}

// TuneGC adjusts the garbage collector's headroom to the allocation rate until ctx ends. The headroom is close to Go's
// default under load, and very small when the process is idle. When a load has ended, it returns the unused memory to the
// operating system. It does nothing if GOGC is set.
func TuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	startup.Lock()
	startup.ended = true
	startup.Unlock()
	collected := make(chan struct{}, 1)
	afterCollections(func() bool {
		select {
		case collected <- struct{}{}:
		default:
		}
		return ctx.Err() == nil
	})
	ticker := time.NewTicker(adjustInterval)
	defer ticker.Stop()
	headroom, wasBusy := busyHeadroom, true
	setHeadroom(headroom)
	for since, before := time.Now(), allocated(); ; {
		var isTick bool
		select {
		case <-ctx.Done():
			return
		case <-collected: // react now, so that a burst causes only one or two collections at a small headroom
		case <-ticker.C:
			isTick = true
		}
		wanted := headroomFor(allocated()-before, time.Since(since), LiveHeap())
		if wanted > headroom || isTick && wanted < headroom {
			headroom = wanted
			setHeadroom(headroom)
		}
		wasBusy = wasBusy || headroom >= busyHeadroom
		if !isTick {
			continue
		}
		if headroom <= busyHeadroom/2 && (wasBusy || holdsFreeMemory(headroom)) {
			releaseMemory()
			wasBusy = false
		}
		since, before = time.Now(), allocated()
	}
}

// headroomFor returns the headroom for a process that allocated the given bytes in the elapsed time.
func headroomFor(allocated uint64, elapsed time.Duration, live int64) int {
	perSecond := float64(allocated) / max(elapsed, time.Second).Seconds()
	percent := func(bytes float64) float64 { return 100 * bytes / float64(max(live, 1)) }
	normal := min(percent(perSecond*targetGCInterval.Seconds()), busyHeadroom)
	burst := min(percent(min(perSecond*burstGCInterval.Seconds(), maxBurstBytes)), burstHeadroom)
	return int(max(idleHeadroom, normal, burst))
}

// releaseMemory returns unused memory to the operating system now, which Go would take minutes to do. It runs two
// collections, because sync.Pools are emptied and stacks shrink only after the second.
func releaseMemory() {
	runtime.GC()
	debug.FreeOSMemory()
}

// allocated returns the total bytes that the process has allocated on the heap.
func allocated() uint64 { return read("/gc/heap/allocs:bytes") }

// holdsFreeMemory reports whether the heap has more empty blocks than it will fill before the next collection.
func holdsFreeMemory(headroom int) bool {
	return int64(read("/memory/classes/heap/free:bytes")) > LiveHeap()*int64(headroom)/100+minReleaseBytes
}

// afterCollections calls do after each garbage collection, until it returns false. It attaches a cleanup to an
// unreachable object, which the next collection runs.
func afterCollections(do func() (again bool)) {
	runtime.AddCleanup(new(*int), func(struct{}) {
		if do() {
			afterCollections(do)
		}
	}, struct{}{})
}
