package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/apiserver"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
)

const registryPrefix = "/registry/"

// alwaysStable lists, in order, the key prefixes of numerous resources that have only ever been stored as v1. They aren't read.
var alwaysStable = []string{"configmaps", "events", "minions", "pods", "secrets", "serviceaccounts", "services"}

// storageMigration rewrites the objects that etcd holds in an alpha or beta version, once the server stores their kind in a newer
// one. An object otherwise keeps its version until a client changes it, and a later binary may no longer have that version.
//
// It writes only what the API server would write for a client, which the binary of the served version can read. It writes to
// etcd directly, so that no webhook can block it and it also covers resources that are not served. Every replica may run it.
type storageMigration struct {
	*core
	needed lifecycle.Trigger
	// problem says why the latest attempt failed.
	problem atomic.Pointer[error]

	once sync.Once
	data *etcd.Local
}

// storedObject is a built-in object that etcd holds in an alpha or beta version.
type storedObject struct {
	key      string
	revision int64
	kind     schema.GroupVersionKind
	// migrated is the value to replace it with. It is nil if there is no newer version to store it in, or if err is set.
	migrated []byte
	err      error
}

// run migrates at once, and again whenever needed fires, until ctx ends. The storage versions change only with a restart.
func (m *storageMigration) run(ctx context.Context) {
	for {
		_ = lifecycle.Retry(ctx, "Migrating stored objects", 5*time.Minute, func(ctx context.Context) error { // fails when ctx ends
			err := m.migrate(ctx)
			m.problem.Store(&err)
			return err
		})
		select {
		case <-m.needed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *storageMigration) migrate(ctx context.Context) error {
	var firstErr error
	migrated := 0
	err := m.scan(ctx, func(object storedObject) error {
		if object.err != nil && firstErr == nil && !errors.Is(object.err, apiserver.ErrUnknownKind) { // no retry would help those
			firstErr = fmt.Errorf("%s: %w", object.key, object.err)
		}
		if object.migrated == nil {
			return nil
		}
		// If the object has changed meanwhile, that write has stored it in the current version.
		replaced, err := m.etcd.Replace(ctx, object.key, object.revision, object.migrated)
		if replaced {
			migrated++
		}
		return err
	})
	if migrated > 0 {
		logging.Log().Info("Migrated stored objects to newer API versions", "objects", migrated)
	}
	return errors.Join(err, firstErr)
}

// scan calls visit for each storedObject. It holds one value in memory at a time.
func (m *storageMigration) scan(ctx context.Context, visit func(storedObject) error) error {
	m.once.Do(func() { m.data = m.etcd.Local() })
	for _, keyRange := range rangesToScan() {
		keys, _, err := m.data.Keys(ctx, keyRange[0], keyRange[1], 0)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if err := m.scanKey(ctx, key, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *storageMigration) scanKey(ctx context.Context, key *mvccpb.KeyValue, visit func(storedObject) error) error {
	object := storedObject{key: string(key.GetKey()), revision: key.GetModRevision()}
	// Custom resources, their definitions and APIServices are under the name of their group. Their storage versions are not
	// the API server's to choose.
	if first, _, _ := strings.Cut(strings.TrimPrefix(object.key, registryPrefix), "/"); strings.Contains(first, ".") {
		return nil
	}
	value, err := m.data.Value(ctx, object.key, object.revision)
	if errors.Is(err, rpctypes.ErrCompacted) { // it has been written again
		return nil
	} else if err != nil {
		return err
	}
	var found bool
	if object.kind, found = apiserver.StoredPrerelease(value); !found {
		return nil
	}
	object.migrated, object.err = m.api.Migrate(object.kind, value)
	return visit(object)
}

// rangesToScan returns the key ranges of /registry around those of alwaysStable. A range excludes its end, and 0 follows / in ASCII.
func rangesToScan() (ranges [][2]string) {
	from := registryPrefix
	for _, skipped := range alwaysStable {
		ranges = append(ranges, [2]string{from, registryPrefix + skipped + "/"})
		from = registryPrefix + skipped + "0"
	}
	return append(ranges, [2]string{from, "/registry0"})
}

func (m *storageMigration) warnings() []string {
	if problem := m.problem.Load(); problem != nil && *problem != nil {
		return []string{fmt.Sprintf("Migrating stored objects to newer API versions fails, and is retried: %v.", *problem)}
	}
	return nil
}
