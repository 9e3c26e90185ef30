package apiserver

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// serviceAccountKeys signs and verifies service account tokens, with keys that can be reloaded.
// It replaces upstream's key file flags, whose files are read only once.
type serviceAccountKeys struct {
	current atomic.Pointer[keySet]

	mu        sync.Mutex
	listeners []serviceaccount.Listener
}

type keySet struct {
	serviceaccount.TokenGenerator
	serviceaccount.PublicKeysGetter
}

// load reads the keys from the run directory, switches to them, and notifies the listeners.
func (k *serviceAccountKeys) load(run rundir.Dir, issuer string) error {
	private, err := keyutil.PrivateKeyFromFile(run.Path(rundir.ServiceAccountKey))
	if err != nil {
		return err
	}
	public, err := keyutil.PublicKeysFromFile(run.Path(rundir.ServiceAccountKeys))
	if err != nil {
		return err
	}
	signer, err := serviceaccount.JWTTokenGenerator(issuer, private)
	if err != nil {
		return err
	}
	verifier, err := serviceaccount.StaticPublicKeysGetter(public)
	if err != nil {
		return err
	}
	k.current.Store(&keySet{signer, verifier})

	k.mu.Lock()
	defer k.mu.Unlock()
	for _, listener := range k.listeners { // such as the handler of the JWKS endpoint
		listener.Enqueue()
	}
	return nil
}

// tokenGenerator returns a generator that always signs with the current key.
func (k *serviceAccountKeys) tokenGenerator() serviceaccount.TokenGenerator {
	return newSigner(k, serviceaccount.TokenGenerator.GenerateToken)
}

// signer implements serviceaccount.TokenGenerator. It is generic because minor versions of Kubernetes take the type of
// the claims from different modules.
type signer[Claims any] func(context.Context, Claims, any) (string, error)

func newSigner[Claims any](
	keys *serviceAccountKeys, generate func(serviceaccount.TokenGenerator, context.Context, Claims, any) (string, error),
) signer[Claims] {
	return func(ctx context.Context, claims Claims, private any) (string, error) {
		return generate(keys.current.Load(), ctx, claims, private)
	}
}

func (s signer[Claims]) GenerateToken(ctx context.Context, claims Claims, private any) (string, error) {
	return s(ctx, claims, private)
}

func (k *serviceAccountKeys) GetPublicKeys(ctx context.Context, keyID string) []serviceaccount.PublicKey {
	return k.current.Load().GetPublicKeys(ctx, keyID)
}

func (k *serviceAccountKeys) GetCacheAgeMaxSeconds() int { return int(cluster.KeyCacheAge.Seconds()) }

func (k *serviceAccountKeys) AddListener(listener serviceaccount.Listener) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = append(k.listeners, listener)
}
