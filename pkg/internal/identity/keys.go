package identity

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// Key is a CA, a signing key or an encryption key.
type Key struct {
	Name string `json:"name"`
	// Active marks the key that signs or encrypts. The others only verify or decrypt.
	Active  bool      `json:"active"`
	Created time.Time `json:"created,omitzero"`
	// Certificate is a CA's, in PEM. Issuers are those of an intermediate, the nearest first.
	Certificate string `json:"certificate,omitempty"`
	Issuers     string `json:"issuers,omitempty"`
	// Supplied marks a CA that the user brought.
	Supplied bool `json:"supplied,omitempty"`
	// Secret is a private key in PEM, ECDSA or RSA; or an encryption key in base64.
	Secret string `json:"secret"`
}

// Keys are all trusted, and exactly one is active.
type Keys []Key

// Active returns the key that signs or encrypts.
func (k Keys) Active() Key { return k[slices.IndexFunc(k, func(key Key) bool { return key.Active })] }

// Newest returns the key that was added last.
func (k Keys) Newest() Key { return k[len(k)-1] }

// ActiveFirst returns all keys, starting with the active one.
func (k Keys) ActiveFirst() Keys {
	return append(Keys{k.Active()}, slices.DeleteFunc(slices.Clone(k), func(key Key) bool { return key.Active })...)
}

// Bundle returns the certificates of all CAs, in PEM.
func (k Keys) Bundle() []byte {
	var bundle []byte
	for _, key := range k {
		bundle = append(bundle, key.certificatePEM()...)
	}
	return bundle
}

// BundleWithIssuers is for verifying the API, which OpenSSL does only up to a root.
// It must never verify clients: anyone with a certificate from that root would be let in.
func (k Keys) BundleWithIssuers() []byte {
	bundle := k.Bundle()
	for _, key := range k {
		if !bytes.Contains(bundle, []byte(key.Issuers)) {
			bundle = append(bundle, key.Issuers...)
		}
	}
	return bundle
}

// Alone returns a list in which k is the only key.
func (k Key) Alone() Keys {
	k.Active = true
	return Keys{k}
}

// PEM returns a CA's certificate and key together.
func (k Key) PEM() []byte { return []byte(k.certificatePEM() + k.Secret) }

// A certificate that was pasted in may lack its last newline, and would then spoil the block after it.
func (k Key) certificatePEM() string { return strings.TrimSpace(k.Certificate) + "\n" }

// CA parses a CA's certificate and key.
func (k Key) CA() (pki.CA, error) {
	return pki.ParseCA([]byte(k.certificatePEM()+k.Issuers), []byte(k.Secret))
}

func (k Keys) validate(check func(Key) error) error {
	active := 0
	for _, key := range k {
		if err := check(key); err != nil {
			return fmt.Errorf("key %q: %w", key.Name, err)
		}
		if key.Active {
			active++
		}
	}
	if active != 1 {
		return fmt.Errorf("%d keys are active, want 1", active)
	}
	return nil
}

func newCA(commonName string, now time.Time) (Key, error) {
	name := randomName(8)
	ca, err := pki.NewCA(commonName+"-"+name, now)
	if err != nil {
		return Key{}, err
	}
	return caKey(name, ca, now)
}

// Supplied returns the key for a CA of the user's.
func Supplied(ca pki.CA, now time.Time) (Key, error) {
	key, err := caKey(randomName(8), ca, now)
	key.Supplied = true
	return key, err
}

func caKey(name string, ca pki.CA, now time.Time) (Key, error) {
	secret, err := pki.EncodeKey(ca.Key)
	return Key{
		Name: name, Created: created(now), Secret: string(secret),
		Certificate: string(pki.EncodeCerts(ca.Cert)), Issuers: string(pki.EncodeCerts(ca.Chain...)),
	}, err
}

func created(now time.Time) time.Time { return now.UTC().Truncate(time.Second) }

func checkCA(key Key) error {
	_, err := key.CA()
	return err
}

func newSigningKey(now time.Time) (Key, error) {
	key, err := pki.NewKey()
	if err != nil {
		return Key{}, err
	}
	secret, err := pki.EncodeKey(key)
	return Key{Name: randomName(8), Created: created(now), Secret: string(secret)}, err
}

func checkSigningKey(key Key) error {
	_, err := pki.ParseKey([]byte(key.Secret))
	return err
}

const encryptionKeySize = 32

func newEncryptionKey(now time.Time) Key {
	secret := make([]byte, encryptionKeySize)
	rand.Read(secret)
	return Key{Name: randomName(8), Created: created(now), Secret: base64.StdEncoding.EncodeToString(secret)}
}

func checkEncryptionKey(key Key) error {
	if secret, err := base64.StdEncoding.DecodeString(key.Secret); err != nil || len(secret) != encryptionKeySize {
		return errors.New("not 32 bytes in base64")
	}
	return nil
}
