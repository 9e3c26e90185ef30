//go:build long

package operator

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// mebibytes returns a memory figure from the process's /proc status file.
func (p *process) mebibytes(t *testing.T, field string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	want.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	want.NoError(t, err)
	return kibibytes >> 10
}

func TestTwoHundredControlPlanes(t *testing.T) {
	began := time.Now()
	f := startFleet(t, 64, 8, "--probe-interval=30s")
	f.settle()
	t.Logf("%d control planes settled after %s", len(f.settled), time.Since(began).Round(time.Second))
	f.awaitIdle(10 * time.Second)

	const window = 90 * time.Second
	reads, writes := f.watchRequests(window)
	t.Logf("idle for %s: %d reads and %d writes", window, reads, len(writes))
	want.Equal(t, writes, nil)
	f.settle()

	// Reconciling a cluster that doesn't answer takes ten seconds. Make 64 more clusters stop answering.
	f.other.Freeze(t)
	f.Expect("external-0", api.Available, "Unreachable", "no answer in time")
	began = time.Now()
	f.Set("late", "type: Host, host: {clusterRole: cluster-admin}")
	f.Holds("late", api.Available)
	took := time.Since(began)
	t.Logf("with 72 clusters not answering, a new control plane was available after %s", took.Round(10*time.Millisecond))
	if took > 8*time.Second {
		t.Errorf("that is long enough for it to have waited for one of them")
	}
	f.wantLittleMemory()
}

func TestTwoHundredTenants(t *testing.T) {
	began := time.Now()
	f := startTenants(t, 200, "--probe-interval=30s")
	for name := range f.settled {
		f.awaitFullStatus(name)
	}
	t.Logf("%d tenants had their full status after %s", len(f.settled), time.Since(began).Round(time.Second))
	f.awaitIdle(35 * time.Second)

	const window = 90 * time.Second
	reads, writes := f.requestsDuring(func() {
		for end := time.Now().Add(window); time.Now().Before(end); time.Sleep(15 * time.Second) { // as Prometheus would
			f.awaitMetrics("nacelle_control_planes 200\n", `nacelle_control_plane_nodes{name="tenant-199",namespace="fleet"} 25`)
		}
	})
	t.Logf("idle for %s: %d reads and %d writes", window, reads, len(writes))
	want.Equal(t, writes, nil)
	f.settle()
	f.wantLittleMemory()
}

func (f *fleet) wantLittleMemory() {
	peak := f.operator.mebibytes(f.T, "VmHWM")
	f.T.Logf("the operator holds %d MiB, and held at most %d MiB", f.operator.mebibytes(f.T, "VmRSS"), peak)
	if peak >= 150 {
		f.T.Errorf("want under 150 MiB")
	}
}
