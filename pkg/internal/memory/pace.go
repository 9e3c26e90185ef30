package memory

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Headroom is GOGC: how far the heap may grow between collections, in percent of what is live.
const (
	startingHeadroom = 300
	rushHeadroom     = 125
	mostHeadroom     = 58
	leastHeadroom    = 8
)

const (
	// collectEvery is the pace that costs next to no CPU.
	collectEvery = time.Minute
	reviewEvery  = 5 * time.Second
	// A small heap that would be collected more often than this may grow by up to rushRoom.
	rushEvery = 2 * time.Second
	rushRoom  = 128 << 20
)

// Hurry puts collections off during a start, when nearly all that is made stays. Pace takes over from it.
func Hurry() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(startingHeadroom)
	}
}

// Pace fits the collector's headroom to the rate of allocation until ctx ends: near
// Go's usual under load, and next to none when idle. If GOGC is set, it does nothing.
func Pace(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	collected := make(chan struct{}, 1)
	notifyOfCollections(ctx, collected)
	review := time.NewTicker(reviewEvery)
	defer review.Stop()
	headroom, highest := mostHeadroom, mostHeadroom
	debug.SetGCPercent(headroom)
	for since, before := time.Now(), allocated(); ; {
		var isReview bool
		select {
		case <-ctx.Done():
			return
		case <-collected: // so that a burst meets a small headroom only once or twice
		case <-review.C:
			isReview = true
		}
		wanted := headroomFor(allocated()-before, time.Since(since), Live())
		if wanted > headroom || isReview && wanted < headroom {
			headroom, highest = wanted, max(highest, wanted)
			debug.SetGCPercent(headroom)
		}
		if !isReview {
			continue
		}
		if headroom <= highest/2 {
			release()
			highest = headroom
		}
		since, before = time.Now(), allocated()
	}
}

func headroomFor(allocated uint64, within time.Duration, live int64) int {
	perSecond := float64(allocated) / max(within, time.Second).Seconds()
	percent := func(bytes float64) float64 { return 100 * bytes / float64(max(live, 1)) }
	usual := min(percent(perSecond*collectEvery.Seconds()), mostHeadroom)
	rushed := min(percent(min(perSecond*rushEvery.Seconds(), rushRoom)), rushHeadroom)
	return int(max(leastHeadroom, usual, rushed))
}

// release gives back at once what Go would take minutes over. Pools empty, and stacks shrink, only over two collections.
func release() {
	runtime.GC()
	debug.FreeOSMemory()
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func notifyOfCollections(ctx context.Context, collected chan<- struct{}) {
	runtime.AddCleanup(new(*int), func(struct{}) {
		select {
		case collected <- struct{}{}:
		default:
		}
		if ctx.Err() == nil {
			notifyOfCollections(ctx, collected)
		}
	}, struct{}{})
}
