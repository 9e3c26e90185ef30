package apiserver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// serviceAccountKeys signs and verifies pods' tokens. It stands in for upstream's key file flags, which are read only once.
type serviceAccountKeys struct {
	current atomic.Pointer[keySet]

	mu        sync.Mutex
	listeners []serviceaccount.Listener
}

type keySet struct {
	serviceaccount.TokenGenerator
	serviceaccount.PublicKeysGetter
}

func (k *serviceAccountKeys) load(run rundir.Dir, issuer string) error {
	private, privateErr := keyutil.PrivateKeyFromFile(run.Path(rundir.ServiceAccountKey))
	public, publicErr := keyutil.PublicKeysFromFile(run.Path(rundir.ServiceAccountKeys))
	if err := errors.Join(privateErr, publicErr); err != nil {
		return err
	}
	signer, signerErr := serviceaccount.JWTTokenGenerator(issuer, private)
	verifier, verifierErr := serviceaccount.StaticPublicKeysGetter(public)
	if err := errors.Join(signerErr, verifierErr); err != nil {
		return err
	}
	k.current.Store(&keySet{signer, verifier})

	k.mu.Lock()
	defer k.mu.Unlock()
	for _, listener := range k.listeners { // the JWKS endpoint is one
		listener.Enqueue()
	}
	return nil
}

func (k *serviceAccountKeys) GenerateToken(ctx context.Context, claims *jwt.Claims, private any) (string, error) {
	return k.current.Load().GenerateToken(ctx, claims, private)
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
