package etcd

import (
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestRestoredRevisionGrowsWhateverTheClockSays(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	first := restoredRevision(100, now)
	want.Equal(t, restoredRevision(100, now.Add(time.Second)), first+1_000_000)
	want.Equal(t, restoredRevision(first+50, now.Add(-time.Hour)), first+50+revisionJump)
}
