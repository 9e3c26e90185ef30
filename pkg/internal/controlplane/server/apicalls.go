package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	// apiCallsKey is outside /registry, so the API server of any version ignores it.
	apiCallsKey = "/nacelle/api-calls"
	// apiCallsPause is the least time between two writes of that key by one server.
	apiCallsPause = 15 * time.Second
)

// apiCallRecord is the value of apiCallsKey. Other versions read it, so add fields but never change one.
type apiCallRecord struct {
	// Since is the time from which the record is complete.
	Since time.Time `json:"since"`
	// Binaries lists those that have kept this record. If any other has served the data, the record lacks its calls.
	Binaries []string `json:"binaries,omitempty"`
	// Latest has the latest call of each API, under GROUP/VERSION/RESOURCE.
	Latest map[string]apiCall `json:"latest"`
}

type apiCall struct {
	Group     string    `json:"group"`
	Version   string    `json:"version"`
	Resource  string    `json:"resource"`
	Time      time.Time `json:"time"`
	User      string    `json:"user"`
	UserAgent string    `json:"userAgent"`
}

func (c apiCall) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: c.Group, Version: c.Version, Resource: c.Resource}
}

// apiCallLog records in etcd when each alpha and beta API was last called, and by whom. Upstream's metric
// apiserver_requested_deprecated_apis can't do that job: each replica has its own, it starts empty after the restart that
// begins an upgrade, and it stays set when the calls have stopped.
type apiCallLog struct {
	store *etcd.Member
	began time.Time
	added lifecycle.Trigger
	// previous is what last served this server's data. It is zero if there was no data.
	previous cluster.Versions

	mu sync.Mutex
	// own holds the calls that this process has served.
	own map[string]apiCall
}

func newAPICallLog(store *etcd.Member, began time.Time, previous cluster.Versions) *apiCallLog {
	return &apiCallLog{store: store, began: began, added: lifecycle.NewTrigger(), previous: previous, own: map[string]apiCall{}}
}

// binaryOf names a binary, whichever version it served.
func binaryOf(versions cluster.Versions) string {
	return versions.NacelleVersion + " " + cmp.Or(versions.EmbeddedVersion, versions.KubernetesVersion)
}

func (l *apiCallLog) add(call apiserver.APICall) {
	api := call.Resource
	l.mu.Lock()
	defer l.mu.Unlock()
	l.own[path.Join(api.Group, api.Version, api.Resource)] = apiCall{
		Group: api.Group, Version: api.Version, Resource: api.Resource, Time: time.Now().UTC(),
		User: fmt.Sprintf("%.200s", call.User), UserAgent: fmt.Sprintf("%.80s", call.UserAgent),
	}
	l.added.Fire()
}

// run saves new calls until ctx ends, and then once more.
func (l *apiCallLog) run(ctx context.Context) error {
	save := func() bool {
		return lifecycle.Retry(ctx, "Recording calls of alpha and beta APIs", time.Minute, l.save) == nil
	}
	save() // the record begins even if no such API is ever called
	for l.added.Wait(ctx, time.Hour) && save() {
		lifecycle.Sleep(ctx, apiCallsPause)
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 150*time.Millisecond)
	defer cancel()
	_ = l.save(last) // without a quorum, the calls of the last few seconds are lost
	return nil
}

// save merges this process's calls into the stored record.
func (l *apiCallLog) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		record, revision, isAhead, err := l.merged(ctx)
		if err != nil || !isAhead {
			return err
		}
		value, err := json.Marshal(record)
		if err != nil {
			return err
		}
		if replaced, err := l.store.Replace(ctx, apiCallsKey, revision, value); replaced || err != nil {
			return err
		}
	}
}

// merged returns the stored record with this process's calls added, and its revision. isAhead means that it differs from
// what is stored.
func (l *apiCallLog) merged(ctx context.Context) (record apiCallRecord, revision int64, isAhead bool, err error) {
	stored, err := l.store.Read(ctx, apiCallsKey)
	if err != nil {
		return record, 0, false, err
	}
	if json.Unmarshal(stored.GetValue(), &record) != nil || record.Latest == nil {
		record, isAhead = apiCallRecord{Since: l.began.UTC(), Latest: map[string]apiCall{}}, true
	}
	if own := binaryOf(cluster.VersionsServing(0)); !slices.Contains(record.Binaries, own) {
		record.Binaries, isAhead = append(record.Binaries, own), true
	}
	hasGap := l.previous != cluster.Versions{} && !slices.Contains(record.Binaries, binaryOf(l.previous))
	if hasGap && record.Since.Before(l.began) {
		record.Since, isAhead = l.began.UTC(), true
	}
	l.mu.Lock()
	own := maps.Clone(l.own)
	l.mu.Unlock()
	for name, call := range own {
		if call.Time.After(record.Latest[name].Time) {
			record.Latest[name], isAhead = call, true
		}
	}
	return record, stored.GetModRevision(), isAhead, nil
}
