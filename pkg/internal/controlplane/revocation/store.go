package revocation

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/etcd"
)

// Store reads and changes the List in etcd, and keeps a copy in memory with which Enforce checks requests.
type Store struct {
	etcd *etcd.Member

	mu sync.Mutex
	// byUser is the list as of etcd's revision.
	byUser   map[string][]Entry
	revision int64
	// damage is the error, if the stored list can't be decoded.
	damage error
	// open holds the running requests that have a user's certificate.
	open map[*openRequest]struct{}
}

// NewStore returns the Store of a member, which need not run yet.
func NewStore(member *etcd.Member) *Store {
	return &Store{etcd: member, open: map[*openRequest]struct{}{}}
}

// Run follows the list until ctx ends. It calls ready once it has loaded it, and no request may be served before that.
func (s *Store) Run(ctx context.Context, ready func()) error {
	ready = sync.OnceFunc(ready)
	// Retry fails only when ctx ends.
	_ = lifecycle.Retry(ctx, "Following the list of revoked kubeconfigs", time.Second, func(ctx context.Context) error {
		return s.etcd.FollowKey(ctx, etcd.RevocationsKey, func(stored *mvccpb.KeyValue) {
			_, _ = s.load(stored) // Warnings reports an error
			ready()
		})
	})
	return nil
}

// load decodes the stored list, and puts it into effect unless a later one already is.
func (s *Store) load(stored *mvccpb.KeyValue) (list List, err error) {
	list.Entries = []Entry{}
	if len(stored.GetValue()) > 0 {
		if err = json.Unmarshal(stored.GetValue(), &list); err != nil {
			err = fmt.Errorf("the list of revoked kubeconfigs is damaged: %w", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored.GetModRevision() <= s.revision {
		return list, err
	}
	s.revision, s.damage = stored.GetModRevision(), err
	if err != nil {
		logging.Log().Error(err, "Revoked kubeconfigs may be accepted")
		return list, err
	}
	s.byUser = map[string][]Entry{}
	for _, entry := range list.Entries {
		s.byUser[entry.User] = append(s.byUser[entry.User], entry)
	}
	for request := range s.open {
		if s.isRevoked(request.cert) {
			request.end(errRevoked)
		}
	}
	return list, nil
}

// Warnings returns a line for the status if the stored list is not in effect.
func (s *Store) Warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.damage == nil {
		return nil
	}
	return []string{fmt.Sprintf("Revoked kubeconfigs may be accepted, because %v. Restore a backup.", s.damage)}
}

// List returns the cluster's latest list, which is in effect in this server by then. It needs a quorum.
func (s *Store) List(ctx context.Context) (List, error) {
	stored, err := s.etcd.Read(ctx, etcd.RevocationsKey)
	if err != nil {
		return List{}, err
	}
	return s.load(stored)
}

// Add stores entry, and returns the new list once it is in effect in this server. oldestCA is when the oldest of the
// cluster's trusted CAs was added.
func (s *Store) Add(ctx context.Context, entry Entry, oldestCA time.Time) (List, error) {
	for {
		stored, err := s.etcd.Read(ctx, etcd.RevocationsKey)
		if err != nil {
			return List{}, err
		}
		list, err := s.load(stored)
		if err != nil {
			return List{}, err
		}
		if err := list.add(entry, oldestCA); err != nil {
			return List{}, err
		}
		value, err := json.Marshal(list)
		if err != nil {
			return List{}, err
		}
		replaced, err := s.etcd.Replace(ctx, etcd.RevocationsKey, stored.GetModRevision(), value)
		if err != nil {
			return List{}, err
		}
		if replaced {
			return s.List(ctx)
		}
	}
}
