package apiserver

import (
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/pkg/serviceaccount"

	"github.com/nacelle-k8s/nacelle/pkg/internal/rundir"
)

// serviceAccountKeys signs and verifies pods' tokens. It stands in for
// upstream's key file flags, so that options can be checked before any key exists.
type serviceAccountKeys struct {
	serviceaccount.TokenGenerator
	serviceaccount.PublicKeysGetter
}

func (k *serviceAccountKeys) load(run rundir.Dir, issuer string) error {
	private, err := keyutil.PrivateKeyFromFile(run.Path(rundir.ServiceAccountKey))
	if err != nil {
		return err
	}
	public, err := keyutil.PublicKeysFromFile(run.Path(rundir.ServiceAccountKeys))
	if err != nil {
		return err
	}
	if k.TokenGenerator, err = serviceaccount.JWTTokenGenerator(issuer, private); err != nil {
		return err
	}
	k.PublicKeysGetter, err = serviceaccount.StaticPublicKeysGetter(public)
	return err
}
