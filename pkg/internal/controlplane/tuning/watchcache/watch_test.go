package watchcache

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	goruntime "runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestEventsAreThoseOfEtcd makes random changes, and compares watches and lists with those of upstream's etcd storage.
func TestEventsAreThoseOfEtcd(t *testing.T) {
	f, random := newFixture(t, 0), rand.New(rand.NewPCG(1, 2))
	colors := []string{"", "red", "blue"}
	type pair struct{ ours, upstreams watch.Interface }
	var pairs []pair
	revisions := []string{f.put(t, "first", "green", 0)}
	for step := range 400 {
		if name := fmt.Sprint("pod-", random.IntN(8)); random.IntN(4) == 0 {
			f.remove(t, name)
		} else {
			revisions = append(revisions, f.put(t, name, colors[random.IntN(3)], step+random.IntN(2)*smallObjectBytes))
		}
		if step%10 != 0 { // in the end there are more than manySelectors watches with a selector
			continue
		}
		goruntime.GC()
		opts := selecting(colors[random.IntN(3)], revisions[random.IntN(len(revisions))])
		pairs = append(pairs, pair{startWatch(t, f, opts), startWatch(t, f.Interface, opts)})
		opts.ResourceVersionMatch = "Exact"
		var ours, upstreams example.PodList
		want.NoError(t, f.GetList(t.Context(), "/pods/", opts, &ours))
		want.NoError(t, f.Interface.GetList(t.Context(), "/pods/", opts, &upstreams))
		want.Equal(t, fmt.Sprint(ours), fmt.Sprint(upstreams))
	}
	f.put(t, "last", "red", 0)
	f.put(t, "last", "blue", 0)
	for _, p := range pairs {
		for expected := ""; !strings.HasPrefix(expected, "ADDED last"); {
			expected = next(t, p.upstreams)
			want.Equal(t, next(t, p.ours), expected)
		}
	}
}

func TestAWatchThatCannotGoOnExpires(t *testing.T) {
	for name, lose := range map[string]func(t *testing.T, f *fixture, latest string){
		"compacted": func(t *testing.T, f *fixture, latest string) { f.compact(t.Context(), t, latest) },
		"encryption key retired": func(_ *testing.T, f *fixture, _ string) {
			f.setTransformer(storagetesting.NewPrefixTransformer([]byte("new!"), false))
		},
	} {
		for _, size := range []int{0, 2 * smallObjectBytes} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				f := newFixture(t, 0)
				latest := f.put(t, "pod", "red", size)
				w := startWatch(t, f, selecting("", latest))
				for i := range 3 * bufferedEvents {
					latest = f.put(t, "pod", fmt.Sprint(i), size)
				}
				lose(t, f, latest)
				for range bufferedEvents + 2 {
					if event := <-w.ResultChan(); event.Type == watch.Error {
						want.Equal(t, strings.Contains(fmt.Sprint(event.Object), "Expired"), true)
						want.Equal(t, next(t, w), "closed")
						return
					}
				}
				t.Fatal("the watch goes on")
			})
		}
	}
}

func TestAQuietNamespaceCanBeWatchedFromBeforeACompaction(t *testing.T) {
	f := newFixture(t, 0)
	before := f.put(t, "old", "red", 2*smallObjectBytes)
	elsewhere := &example.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "b", Name: "elsewhere"}}
	want.NoError(t, f.Create(t.Context(), "/pods/b/elsewhere", elsewhere, nil, 0))
	f.compact(t.Context(), t, fmt.Sprint(f.increaseRevision(t.Context(), t)))
	w, err := f.Watch(t.Context(), "/pods/a", selecting("red", before))
	want.NoError(t, err)
	defer w.Stop()
	deleted := f.put(t, "old", "blue", 0)
	want.Equal(t, next(t, w), "DELETED old "+deleted)
}

func TestMissedChangesEndWatches(t *testing.T) {
	f := newFixture(t, 0)
	before := f.put(t, "seen", "red", 0)
	w := startWatch(t, f, selecting("", "0"))
	want.Equal(t, next(t, w), "ADDED seen "+before)
	want.NoError(t, f.awaitResourceVersion(t.Context(), before))
	f.db.missing.Store(true)
	missed := f.put(t, "missed", "red", 0)
	want.Equal(t, next(t, w), "closed")
	want.Equal(t, next(t, startWatch(t, f, selecting("", before))), "Expired")
	w = startWatch(t, f, selecting("", missed))
	changed := f.put(t, "missed", "blue", 0)
	want.Equal(t, next(t, w), "MODIFIED missed "+changed)
}

func TestAnEventIsEncodedOnceForAllWatchers(t *testing.T) {
	f := newFixture(t, 0)
	start := f.put(t, "first", "red", 0)
	var objects []runtime.CacheableObject
	f.put(t, "second", "red", 0)
	for range 5 {
		objects = append(objects, (<-startWatch(t, f, selecting("", start)).ResultChan()).Object.(runtime.CacheableObject))
	}
	for format, expected := range map[runtime.Identifier]int{"json": 1, "protobuf": 1, "meta.k8s.io/v1, Kind=Table": len(objects)} {
		calls := 0
		for _, object := range objects {
			var out bytes.Buffer
			want.NoError(t, object.CacheEncode(format, func(object runtime.Object, out io.Writer) error {
				calls++
				_, err := fmt.Fprint(out, format, " ", object.(*example.Pod).Name)
				return err
			}, &out))
			want.Equal(t, out.String(), string(format)+" second")
		}
		want.Equal(t, calls, expected)
	}
	want.Equal(t, f.db.reads.Load(), 1)
}

// A client that resumed from one of the initial events would miss the objects that it hasn't got yet.
func TestAWatchIsResumableOnlyAfterItsInitialEvents(t *testing.T) {
	f := newFixture(t, 0)
	f.put(t, "old", "red", 0)
	w := startWatch(t, f, selecting("", "0")).(*watcher)
	isResumable := func() bool {
		w.memory.all.mu.Lock()
		defer w.memory.all.mu.Unlock()
		return w.memory.resumable
	}
	want.Equal(t, strings.HasPrefix(next(t, w), "ADDED old"), true)
	f.mu.Lock()
	w.enqueue(&change{}) // it is too old to be sent
	f.mu.Unlock()
	eventually(t, "the watch to go on to the changes", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(w.queue) == 0
	})
	want.Equal(t, isResumable(), false)
	f.put(t, "new", "red", 0)
	eventually(t, "the watch to be resumable", isResumable)
}

func TestOnlyAClientThatStopsReadingLosesTheLastEvents(t *testing.T) {
	const pause = drainTime - time.Second
	for _, reads := range []int{0, 3, bufferedEvents} {
		synctest.Test(t, func(t *testing.T) {
			w := &watcher{result: make(chan watch.Event, bufferedEvents), stopped: make(chan struct{})}
			for range bufferedEvents {
				w.result <- watch.Event{}
			}
			close(w.result)
			go func() {
				for range reads {
					time.Sleep(pause)
					<-w.result
				}
				if reads == bufferedEvents {
					close(w.stopped)
				}
			}()
			began := time.Now()
			want.Equal(t, w.awaitDrained(), reads == bufferedEvents)
			if idle := time.Since(began) - time.Duration(reads)*pause; idle > 2*drainTime {
				t.Errorf("it waited for %s after the client had read %d events", idle, reads)
			}
		})
	}
}

func TestHistoryIsBounded(t *testing.T) {
	var h history
	now := time.Now()
	for i := range maxHistory + 5 {
		h.add(&change{revision: int64(i + 1), second: now.Unix()})
	}
	wantOldest := func(revision int64) {
		t.Helper()
		changes, complete := h.since(revision)
		want.Equal(t, complete && changes[0].revision == revision+1, true)
		_, complete = h.since(revision - 1)
		want.Equal(t, complete, false)
	}
	wantOldest(5)
	h.expire(now)
	wantOldest(5)
	h.expire(now.Add(time.Second))
	wantOldest(maxHistory + 5 - minHistory)
	want.Equal(t, cap(h.changes) < 2*minHistory, true)
}
