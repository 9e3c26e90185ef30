package etcd

import (
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/nacelle-k8s/nacelle/pkg/internal/status"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestQuota(t *testing.T) {
	for volume, quota := range map[int64]int64{8192: 2048, 1001: 250, 100: 64, 100_000: 8192} {
		want.Equal(t, Config{VolumeBytes: volume * mebibyte}.quota(), quota*mebibyte)
	}
	want.Equal(t, Config{VolumeBytes: 8192 * mebibyte, QuotaBytes: 16 * mebibyte}.quota(), 16*mebibyte)

	dir := t.TempDir()
	measured, err := measureVolume(dir)
	want.NoError(t, err)
	want.Equal(t, Config{Dir: filepath.Join(dir, "not", "yet")}.quota(), Config{VolumeBytes: measured.size}.quota())
}

func TestFullness(t *testing.T) {
	var r room
	for _, step := range []struct {
		used, file, free int64
		fullness         fullness
		problem          string
	}{
		{95, 200, 500, roomy, ""},
		{100, 200, 500, full, "the storage is full (100.0 MiB of 100 MiB)"},
		{125, 200, 500, overfull, "the storage is full"},
		{95, 200, 500, full, "the storage is full"},
		{89, 200, 500, roomy, ""},
		{50, 50, 60, full, "the disk is full (60 MiB free"},
		{20, 50, 60, roomy, ""},
		{20, 200, 30, overfull, "the disk is full"},
		{20, 200, 7, exhausted, "the disk is full"},
	} {
		r = r.next(status.Storage{UsedBytes: step.used * mebibyte, QuotaBytes: 100 * mebibyte, FileBytes: step.file * mebibyte, VolumeFreeBytes: step.free * mebibyte})
		want.Equal(t, r.fullness(), step.fullness)
		want.Error(t, r.problem(), step.problem)
	}
}

func TestWhichWritesAreTaken(t *testing.T) {
	const pod, lease = "/registry/pods/default/web", "/registry/leases/kube-system/nacelle-controllers"
	for name, write := range map[string]struct {
		key          string
		size, stored int
		takenUpTo    fullness
	}{
		"a new object":               {pod, 100, 0, roomy},
		"one that grows":             {pod, 5000, 2000, roomy},
		"a large lease":              {lease, mebibyte, 0, roomy},
		"marking a large one to go":  {pod, mebibyte + 50, mebibyte, full},
		"removing its finalizer":     {pod, mebibyte - 50, mebibyte, overfull},
		"marking a small one to go":  {pod, 2050, 2000, overfull},
		"the control plane's leases": {lease, 500, 0, overfull},
	} {
		for f := roomy; f <= exhausted; f++ {
			if taken := f.takes(write.key, write.size, write.stored); taken != (f <= write.takenUpTo) {
				t.Errorf("%s: taken is %t at fullness %d", name, taken, f)
			}
		}
	}
}

func TestCensus(t *testing.T) {
	var c census
	c.reset()
	record := func(key string, size int) {
		c.record(&mvccpb.KeyValue{Key: []byte("/registry/" + key), Value: make([]byte, size)})
	}
	size := func(key string) [2]int64 {
		total, largest := c.size("/registry/" + key)
		return [2]int64{total, largest}
	}
	record("pods/a/x", 10)
	record("pods/a/y", 30)
	record("pods/b/x", 5)
	record("pods/a/x", 20)
	want.Equal(t, size("pods/"), [2]int64{55, 30})
	want.Equal(t, size("pods/b/"), [2]int64{5, 5})
	want.Equal(t, size("pods/a/x"), [2]int64{20, 20})
	for _, key := range []string{"pods/a/x", "pods/a/y", "pods/b/x"} {
		record(key, 0)
	}
	want.Equal(t, len(c.objects)+len(c.folders), 0)
}
