package hosting

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/logging"
)

const (
	// IdentityKey holds the identity, in its Secret.
	IdentityKey    = "identity.json"
	requestTimeout = 10 * time.Second
)

func (t *Tenant) secrets() corev1client.SecretInterface {
	return t.client.CoreV1().Secrets(t.Namespace)
}

// Identity returns the store of the identity, which is a Secret.
func (t *Tenant) Identity() identity.Store { return &t.identity }

type secretStore struct {
	tenant *Tenant
	mu     sync.Mutex
	// stored is the Secret's content. err says why the latest Secret wasn't taken.
	stored  []byte
	id      *identity.Identity
	err     error
	deleted atomic.Bool
}

// observe never goes back to an older generation, or over to another identity: the running server's data depends on this one.
func (s *secretStore) observe(secret *corev1.Secret) {
	if s.deleted.Store(secret == nil); secret == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	id, err := identity.Decode(secret.Data[IdentityKey])
	if err == nil && s.id != nil && id.ID != s.id.ID {
		err = fmt.Errorf("it holds identity %s, not %s as before", id.ID, s.id.ID)
	}
	if err != nil {
		s.err = fmt.Errorf("can't use the identity in Secret %s: %w", secret.Name, err)
	} else if s.err = nil; s.id == nil || id.Generation >= s.id.Generation {
		s.stored, s.id = secret.Data[IdentityKey], id
	}
}

func (s *secretStore) current() (stored []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored, s.err
}

// Load implements identity.Store.
func (s *secretStore) Load(context.Context) (*identity.Identity, error) {
	stored, err := s.current()
	switch {
	case stored != nil:
		return identity.Decode(stored)
	case err != nil:
		return nil, err
	}
	return nil, identity.ErrNotFound
}

// Save implements identity.Store.
func (s *secretStore) Save(ctx context.Context, id *identity.Identity) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	next := *id
	next.Generation++
	data, err := next.Encode()
	if err != nil {
		return err
	}
	saved, err := s.swap(ctx, id.Generation, data)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		// The next Load must see the other writer's version, whether or not the watch has.
		if saved, err = s.get(ctx); err == nil {
			s.observe(saved)
			return identity.ErrConflict
		}
	}
	if err != nil {
		return fmt.Errorf("saving the identity: %w", err)
	}
	s.observe(saved)
	*id = next
	return nil
}

func (s *secretStore) get(ctx context.Context) (*corev1.Secret, error) {
	return s.tenant.secrets().Get(ctx, s.tenant.Name+identitySuffix, metav1.GetOptions{})
}

func (s *secretStore) swap(ctx context.Context, generation int64, data []byte) (*corev1.Secret, error) {
	if generation == 0 {
		return s.create(ctx, data)
	}
	secret, err := s.get(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := identity.Decode(secret.Data[IdentityKey])
	switch {
	case err != nil:
		return nil, err
	case stored.Generation > generation:
		return nil, apierrors.NewConflict(corev1.Resource("secrets"), secret.Name, identity.ErrConflict)
	}
	secret.Data[IdentityKey] = data
	return s.tenant.secrets().Update(ctx, secret, metav1.UpdateOptions{})
}

// create applies, since RBAC can limit that to one name, and can't a POST. Each
// attempt is a manager of its own, so whoever comes second meets a conflict.
// The Secret has no owner, so that nothing collects it.
func (s *secretStore) create(ctx context.Context, data []byte) (*corev1.Secret, error) {
	secret := corev1apply.Secret(s.tenant.Name+identitySuffix, s.tenant.Namespace).
		WithLabels(s.tenant.statefulSet.Load().Spec.Selector.MatchLabels).
		WithData(map[string][]byte{IdentityKey: data})
	return s.tenant.secrets().Apply(ctx, secret, metav1.ApplyOptions{FieldManager: "nacelle-" + rand.Text()})
}

// GuardIdentity puts the identity back if its Secret was deleted: the copy in this process may be the last.
func (t *Tenant) GuardIdentity(ctx context.Context) error {
	stored, err := t.identity.current()
	if err != nil || !t.identity.deleted.Load() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := t.identity.create(ctx, stored); err != nil {
		return fmt.Errorf("the identity's Secret was deleted, and putting it back failed: %w", err)
	}
	logging.Log().Info("The identity's Secret was deleted; put it back", "secret", t.Name+identitySuffix)
	return nil
}

// Published is one of the Secrets in which the sidecar hands out access.
type Published string

// The chart makes both, empty. The sidecar may not, as it could then ask for another service account's token.
const (
	Kubeconfigs Published = kubeconfigSuffix
	Join        Published = joinSuffix
)

// Publish replaces the Secret's content with what next makes of the present one.
func (t *Tenant) Publish(ctx context.Context, which Published, next func(map[string][]byte) (map[string][]byte, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	secret, err := t.secrets().Get(ctx, t.Name+string(which), metav1.GetOptions{})
	if err != nil {
		return err
	}
	data, err := next(secret.Data)
	if err != nil || maps.EqualFunc(data, secret.Data, slices.Equal) {
		return err
	}
	secret.Data = data
	_, err = t.secrets().Update(ctx, secret, metav1.UpdateOptions{})
	return err
}
