//go:build lab

package robustness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/test/fulltenant"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// warmUp is how long a healthy server may keep growing. It covers two of etcd's compactions, which drop old versions.
const warmUp = 10 * time.Minute

// restTime is how long the clients rest before the heap is read. The server keeps listed objects decoded for 30 s.
// Until then they add tens of MiB, which depend on what the last lists asked for and would look like growth or hide it.
const restTime = 45 * time.Second

// TestSoak keeps the full tenant under mixed load for $DURATION, or for a minute. The server must never exit, every
// client must be served until the end, and memory must level off.
func TestSoak(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("DURATION"), "1m"))
	want.NoError(t, err)
	// In a short run the server is still warming up, so only steep growth shows, and that needs no exact reading.
	growth, restFor := 1.1, restTime
	if duration/4 < warmUp {
		growth, restFor = 1.5, 0
	}
	c := startCluster(t, 1)
	r := c.replicas[0]
	tenant, err := fulltenant.New(r.config)
	want.NoError(t, err)
	want.NoError(t, tenant.Fill(t.Context()))

	ctx, fail := context.WithCancelCause(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)
	clients := mixedLoad(r)
	var rest sync.RWMutex
	for _, client := range clients {
		running.Go(func() { fail(client.run(ctx, rest.RLocker())) })
	}
	var quarters [4]usage
	for quarter := range quarters {
		for end := time.Now().Add(duration / 4); time.Now().Before(end); {
			c.hold(min(duration/60, 5*time.Second))
			want.NoError(t, context.Cause(ctx))
			quarters[quarter].sample(r)
		}
		func() {
			rest.Lock()
			defer rest.Unlock()
			c.hold(restFor)
			quarters[quarter].sampleAtRest(r, fmt.Sprintf("heap-%d.pprof", quarter+1))
		}()
		t.Logf("quarter %d: %s", quarter+1, &quarters[quarter])
	}
	for _, client := range clients {
		before := client.turns.Load()
		c.await(client.name+" to go on", func() error {
			want.NoError(t, context.Cause(ctx))
			return errorUnless(client.turns.Load() > before, "it is stuck after %d turns", before)
		})
		t.Logf("%s: %d turns, and %d more that got 429", client.name, client.turns.Load(), client.refused.Load())
	}
	c.awaitHealthy()

	for gauge, name := range gaugeNames {
		if early, late := median(quarters[1][gauge]), median(quarters[3][gauge]); late > growth*early {
			t.Errorf("%s grew from %.0f in the second quarter to %.0f in the last, want at most %.0f", name, early, late, growth*early)
		}
	}
}

// loadClient repeats one kind of work.
type loadClient struct {
	name  string
	pause time.Duration
	// work must be safe to repeat with the same turn.
	work           func(ctx context.Context, turn int) error
	turns, refused atomic.Int64
}

// run returns the first error. After a 429 it repeats the turn, which fails if it is still unfinished after waitTimeout.
// It holds busy during each turn, so that the test can make all clients rest.
func (l *loadClient) run(ctx context.Context, busy sync.Locker) error {
	for ctx.Err() == nil {
		busy.Lock()
		err := l.takeTurn(ctx)
		busy.Unlock()
		if err != nil {
			return fmt.Errorf("%s, turn %d: %w", l.name, l.turns.Load(), err)
		}
		l.turns.Add(1)
		waitFor(ctx, l.pause)
	}
	return nil
}

func (l *loadClient) takeTurn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for {
		if err := l.work(ctx, int(l.turns.Load())); !apierrors.IsTooManyRequests(err) || !waitFor(ctx, time.Second) {
			return err
		}
		l.refused.Add(1)
	}
}

// waitFor reports whether the duration passed before ctx ended.
func waitFor(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Near the memory limit, the garbage collector keeps the first gauge level. The others would still show a leak.
// The last is the most exact, as no request holds memory while it is read.
var gaugeNames = [...]string{"anonymous memory (MiB)", "live heap (MiB)", "goroutines", "live heap at rest (MiB)"}

// usage holds the samples of each gauge.
type usage [len(gaugeNames)][]float64

// sample reads the gauges that are taken under load.
func (u *usage) sample(r *replica) {
	metric := scrape(r)
	values := []float64{float64(r.AnonymousMemory()) / mebibyte, metric("go_gc_heap_live_bytes") / mebibyte, metric("go_goroutines")}
	for gauge, value := range values {
		u[gauge] = append(u[gauge], value)
	}
}

// sampleAtRest reads the last gauge, and puts a heap profile with the test's logs. After a failure,
// `go tool pprof -diff_base` shows what grew.
func (u *usage) sampleAtRest(r *replica, profileName string) {
	t := r.cluster.t
	for range 2 { // the second collection frees what the first took out of each sync.Pool
		profile, err := r.client.RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Timeout(waitTimeout).DoRaw(t.Context())
		want.NoError(t, err)
		want.NoError(t, os.WriteFile(filepath.Join(r.cluster.lab.LogDir(), profileName), profile, 0o644))
	}
	u[len(u)-1] = []float64{scrape(r)("go_gc_heap_live_bytes") / mebibyte}
}

// scrape fetches the server's metrics, and returns a function that looks one up.
func scrape(r *replica) (metric func(name string) float64) {
	t := r.cluster.t
	metrics, err := r.client.RESTClient().Get().AbsPath("/metrics").Timeout(waitTimeout).DoRaw(t.Context())
	want.NoError(t, err)
	return func(name string) (value float64) {
		_, rest, _ := strings.Cut(string(metrics), "\n"+name+" ")
		if _, err := fmt.Sscan(rest, &value); err != nil {
			t.Fatalf("read the metric %s: %v", name, err)
		}
		return value
	}
}

func (u *usage) String() string {
	var parts []string
	for gauge, name := range gaugeNames {
		parts = append(parts, fmt.Sprintf("%s %.0f, at most %.0f", name, median(u[gauge]), slices.Max(u[gauge])))
	}
	return strings.Join(parts, "; ")
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
