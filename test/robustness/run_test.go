//go:build lab

package robustness

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// The ballast makes snapshots and defragmentations long enough to be hit. The quota is small, so that garbage is soon collected.
const (
	ballastCount, ballastSize = 12, mebibyte - 1024
	quota                     = "32Mi"
)

// run is one control plane under traffic and faults.
type run struct {
	*cluster
	traffic           *traffic
	random            *rand.Rand
	slowestScheduling time.Duration
}

// seed returns $SEED, or else fallback. It decides the faults, their victims and their lengths, but not what they meet.
func seed(t *testing.T, fallback uint64) (seed uint64) {
	seed = fallback
	if text := os.Getenv("SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		want.NoError(t, err)
	}
	t.Logf("seed %d", seed)
	return seed
}

// survive injects the faults in a random order, waits for full health after each, and checks what the clients saw.
func survive(t *testing.T, replicas int, seed uint64, faults []fault) {
	r := &run{cluster: startCluster(t, replicas, "--storage-quota", quota)}
	r.storeBlobs("ballast", ballastCount, ballastSize)
	r.traffic = startTraffic(r.cluster, seed)
	t.Cleanup(r.keepEvidence)
	r.awaitWrites()

	rand.New(rand.NewPCG(seed, uint64(replicas))).Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	injected, slowest := map[string]int{}, map[string]time.Duration{}
	for i, fault := range faults {
		r.note("fault %d of %d: %s", i+1, len(faults), fault.name)
		r.random = rand.New(rand.NewPCG(seed, uint64(replicas<<16+i)))
		fault.inject(r)
		ended := time.Now()
		r.awaitHealthy()
		r.awaitWrites()
		r.mayExit = false
		injected[fault.name]++
		slowest[fault.name] = max(slowest[fault.name], time.Since(ended).Round(100*time.Millisecond))
	}
	r.awaitScheduling()
	r.finishTraffic()
	if err := errors.Join(r.traffic.CheckOperations(r.lab.LogDir()), r.traffic.CheckWatches()); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	t.Logf("seed %d, %d faults: %v", seed, len(faults), injected)
	t.Logf("checked: %+v", r.traffic.Tally())
	t.Logf("exits on a full disk: %d; longest recoveries: %v; scheduling after a stall: %s", r.exits, slowest, r.slowestScheduling.Round(100*time.Millisecond))
}

// awaitWrites returns when each replica has acknowledged new writes.
func (r *run) awaitWrites() {
	r.t.Helper()
	var before []int64
	for i := range r.replicas {
		before = append(before, r.traffic.acknowledged[i].Load())
	}
	for i, replica := range r.replicas {
		r.await("writes through "+replica.Name, func() error { return unless(r.traffic.acknowledged[i].Load() >= before[i]+5, "too few") })
	}
}

// finishTraffic has every watcher reach a last write, and then reads every object on every replica.
func (r *run) finishTraffic() {
	r.traffic.stopWriters()
	last := r.traffic.newClient(watchers+writers, 0)
	var marker *corev1.ConfigMap
	r.await("a last write", func() (err error) {
		marker, err = last.write(r.t.Context(), fmt.Sprint("own-", last.values.Add(1)), &corev1.ConfigMap{})
		return err
	})
	for i := range watchers {
		r.await("a watcher to see the last write", func() error {
			return unless(r.traffic.watched[i].Load() >= version(marker.ResourceVersion), "watcher %d is at version %d", i, r.traffic.watched[i].Load())
		})
	}
	r.traffic.stopWatchers()
	keys := map[string]bool{}
	for _, operation := range r.traffic.Operations {
		keys[operation.Key] = true
	}
	for last.through = range r.replicas {
		r.await("the last list", func() error {
			_, err := last.list(r.t.Context(), slices.Collect(maps.Keys(keys)))
			return err
		})
	}
	if tally := r.traffic.Tally(); tally.Events < tally.AcknowledgedWrites {
		r.t.Errorf("the watchers saw too little to be checked: %+v", tally)
	}
}

// keepEvidence adds the history, and each etcd's data, to the logs of a run that failed.
func (r *run) keepEvidence() {
	r.traffic.stopWriters()
	r.traffic.stopWatchers()
	if !r.t.Failed() {
		return
	}
	data, err := json.Marshal(&r.traffic.History)
	err = errors.Join(err, os.WriteFile(filepath.Join(r.lab.LogDir(), "history.json"), data, 0o644))
	for _, replica := range r.replicas {
		if replica.server != nil {
			err = errors.Join(err, os.CopyFS(filepath.Join(r.lab.LogDir(), replica.Name+".etcd"), os.DirFS(replica.volume.Path("nacelle/etcd"))))
		}
	}
	if err != nil {
		r.t.Logf("some evidence is missing: %v", err)
	}
}
