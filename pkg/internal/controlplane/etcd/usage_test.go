package etcd

import (
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/diskspace"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/status"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestQuota(t *testing.T) {
	for volume, quota := range map[int64]int64{8192: 2048, 1001: 250, 100: 64, 100_000: 8192} {
		want.Equal(t, Config{VolumeBytes: volume * mebibyte}.quota(), quota*mebibyte)
	}
	want.Equal(t, Config{VolumeBytes: 8192 * mebibyte, QuotaBytes: 16 * mebibyte}.quota(), 16*mebibyte)

	dir := t.TempDir()
	measured, err := diskspace.At(dir)
	want.NoError(t, err)
	want.Equal(t, Config{Dir: filepath.Join(dir, "not", "yet")}.quota(), Config{VolumeBytes: measured.Size}.quota())
}

func TestSpaceLevels(t *testing.T) {
	var u usage
	for _, step := range []struct {
		used, file, free int64
		level            spaceLevel
		problem          string
	}{
		{95, 200, 500, spaceOK, ""},
		{100, 200, 500, spaceFull, "the storage is full (100.0 MiB of 100 MiB)"},
		{125, 200, 500, spaceOverfull, "the storage is full"},
		{95, 200, 500, spaceFull, "the storage is full"},
		{89, 200, 500, spaceOK, ""},
		{50, 50, 60, spaceFull, "the disk is full (60 MiB free"},
		{20, 50, 60, spaceOK, ""},
		{20, 200, 30, spaceOverfull, "the disk is full"},
		{20, 200, 7, spaceExhausted, "the disk is full"},
	} {
		u = u.next(status.Storage{
			UsedBytes: step.used * mebibyte, QuotaBytes: 100 * mebibyte,
			FileBytes: step.file * mebibyte, VolumeFreeBytes: step.free * mebibyte,
		})
		want.Equal(t, u.level(), step.level)
		want.Error(t, u.problem(), step.problem)
	}
}

func TestWhichWritesAreAllowed(t *testing.T) {
	const pod, lease = "/registry/pods/default/web", "/registry/leases/kube-system/nacelle-controllers"
	for name, write := range map[string]struct {
		key          string
		size, stored int
		allowedUpTo  spaceLevel
	}{
		"a new object":               {pod, 100, 0, spaceOK},
		"one that grows":             {pod, 5000, 2000, spaceOK},
		"a large lease":              {lease, mebibyte, 0, spaceOK},
		"deleting a large object":    {pod, mebibyte + 50, mebibyte, spaceFull},
		"removing its finalizer":     {pod, mebibyte - 50, mebibyte, spaceOverfull},
		"deleting a small object":    {pod, 2050, 2000, spaceOverfull},
		"a long list of revocations": {RevocationsKey, 300<<10 + 2000, 300 << 10, spaceOverfull},
		"the first verification":     {VerificationKey, 100, 0, spaceOverfull},
		"the control plane's leases": {lease, 500, 0, spaceOverfull},
	} {
		for level := spaceOK; level <= spaceExhausted; level++ {
			if allowed := level.allows(write.key, write.size, write.stored); allowed != (level <= write.allowedUpTo) {
				t.Errorf("%s: allowed is %t at level %d", name, allowed, level)
			}
		}
	}
}

func TestSizeIndex(t *testing.T) {
	var index sizeIndex
	index.reset()
	record := func(key string, size int) {
		index.record(&mvccpb.KeyValue{Key: []byte("/registry/" + key), Value: make([]byte, size)})
	}
	size := func(key string) [2]int64 {
		total, largest := index.size("/registry/" + key)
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
	want.Equal(t, len(index.objects)+len(index.prefixes), 0)
}
