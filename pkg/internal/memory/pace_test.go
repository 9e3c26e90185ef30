package memory

import (
	"runtime/metrics"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/want"
)

var garbage []byte

func TestHeadroomFollowsTheLoad(t *testing.T) {
	t.Setenv("GOGC", "")
	live := make([]byte, 32<<20)
	await := func(wanted uint64, meanwhile func()) {
		t.Helper()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if metrics.Read(sample); sample[0].Value.Uint64() == wanted {
				return
			}
			meanwhile()
		}
		t.Fatalf("the headroom is %d, want %d", sample[0].Value.Uint64(), wanted)
	}
	Hurry()
	await(startingHeadroom, func() {})
	go Pace(t.Context())
	await(leastHeadroom, func() {})
	await(rushHeadroom, func() { garbage = make([]byte, 8<<20) })
	garbage = live
}

func TestOnlyASmallHeapInARushGetsMoreHeadroom(t *testing.T) {
	const mebibyte = 1 << 20
	want.Equal(t, headroomFor(5*mebibyte, time.Second, 64*mebibyte), mostHeadroom)
	want.Equal(t, headroomFor(200*mebibyte, time.Second, 64*mebibyte), rushHeadroom)
	want.Equal(t, headroomFor(200*mebibyte, time.Second, 128*mebibyte), 100)
	want.Equal(t, headroomFor(200*mebibyte, time.Second, 256*mebibyte), mostHeadroom)
}
