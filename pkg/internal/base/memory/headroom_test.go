package memory

import (
	"runtime/debug"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestGarbageIsLimitedToWhatARequestLeaves(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 30))
	defer debug.SetGCPercent(debug.SetGCPercent(busyHeadroom))
	headroom := func() int { return int(read("/gc/gogc:percent")) }
	Collect()

	done := LimitGarbage(Available() / 4)
	want.Equal(t, headroom(), busyHeadroom)
	done()

	done = LimitGarbage(Available())
	want.Equal(t, headroom(), idleHeadroom)
	setHeadroom(burstHeadroom)
	want.Equal(t, headroom(), idleHeadroom)
	done()
	want.Equal(t, headroom(), burstHeadroom)

	debug.SetGCPercent(-1)
	done = LimitGarbage(Available())
	want.Equal(t, headroom(), idleHeadroom)
	done()
	want.Equal(t, headroom(), -1)
}
