package takeover

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// pkiFolder is a master's /etc/kubernetes/pki.
type pkiFolder string

func (f pkiFolder) path(name string) string { return filepath.Join(string(f), name) }

func (f pkiFolder) readPair(public, private string) (publicPEM, privatePEM []byte, err error) {
	read := func(name string) ([]byte, error) {
		data, err := config.ReadSmallFile(f.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s is missing; copy it from a master", f.path(name))
		}
		return data, err
	}
	publicPEM, publicErr := read(public)
	privatePEM, privateErr := read(private)
	return publicPEM, privatePEM, errors.Join(publicErr, privateErr)
}

// addKeys replaces those of id that anyone else knows. etcd's CA stays new, so that no former master can reach the data.
func (f pkiFolder) addKeys(ctx context.Context, id *identity.Identity, stored *store, now time.Time) error {
	// kube-apiserver publishes there whom it trusts.
	trusted, err := stored.configMap(ctx, metav1.NamespaceSystem, "extension-apiserver-authentication")
	if err != nil {
		return err
	}
	clusterCA, clusterErr := f.ca("ca", trusted["client-ca-file"], now)
	frontProxyCA, frontProxyErr := f.ca("front-proxy-ca", trusted["requestheader-client-ca-file"], now)
	signingKey, signingErr := f.serviceAccountKey()
	id.ClusterCAs, id.FrontProxyCAs = clusterCA.Alone(), frontProxyCA.Alone()
	id.ServiceAccountKeys[0].Secret = string(signingKey)
	return errors.Join(clusterErr, frontProxyErr, signingErr)
}

func (f pkiFolder) ca(name, trustedPEM string, now time.Time) (identity.Key, error) {
	certPEM, keyPEM, err := f.readPair(name+".crt", name+".key")
	if err != nil {
		return identity.Key{}, err
	}
	ca, err := pki.ParseSupplied(certPEM, keyPEM, now)
	if err != nil {
		return identity.Key{}, fmt.Errorf("%s and %s.key: %w", f.path(name+".crt"), name, err)
	}
	if trusted, _ := pki.ParseCerts([]byte(trustedPEM)); !slices.Contains(pki.Pins(trusted), pki.Pin(ca.Cert)) {
		return identity.Key{}, fmt.Errorf("%s is not the CA of the cluster in the snapshot; take both from the same cluster", f.path(name+".crt"))
	}
	key, err := identity.Supplied(ca, ca.Cert.NotBefore)
	key.Supplied = !pki.IsSelfSigned(ca.Cert) // one that kubeadm made is ours to replace
	return key, err
}

func (f pkiFolder) serviceAccountKey() ([]byte, error) {
	publicPEM, privatePEM, err := f.readPair("sa.pub", "sa.key")
	if err != nil {
		return nil, err
	}
	private, err := pki.ParseKey(privatePEM)
	if err != nil {
		return nil, fmt.Errorf("%s holds no private key in PEM", f.path("sa.key"))
	}
	own, err := x509.MarshalPKIXPublicKey(private.Public())
	if err != nil {
		return nil, err
	}
	public, err := keyutil.ParsePublicKeysPEM(publicPEM)
	if err != nil {
		return nil, fmt.Errorf("%s holds no public key in PEM", f.path("sa.pub"))
	}
	for _, key := range public {
		if der, err := x509.MarshalPKIXPublicKey(key); err != nil || !bytes.Equal(der, own) {
			return nil, fmt.Errorf("%s holds a key that is not that of sa.key, so tokens would stop working; take both from the same cluster, and finish any rotation of them", f.path("sa.pub"))
		}
	}
	return pki.EncodeKey(private)
}
