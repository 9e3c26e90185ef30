package cluster

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// TrustKey is where the Trust lies, beside the Settings.
const TrustKey = "trust.json"

// TrustAnnotation holds the Digest of the Trust that a node runs with.
const TrustAnnotation = "nacelle.io/trust"

// KeyCacheAge is how long others may cache the keys that verify service-account tokens.
const KeyCacheAge = time.Minute

// Trust is how a CA rotation reaches nodes. Agents of other versions read it: add fields, never change one.
type Trust struct {
	// CAs are trusted. They are in PEM, oldest first.
	CAs string `json:"cas"`
	// Signer is the pin of the one that a node's certificates must come from.
	Signer string `json:"signer"`
}

// ParseTrust reads the Trust as JSON.
func ParseTrust(data []byte) (Trust, error) {
	var trust Trust
	err := json.Unmarshal(data, &trust)
	if err == nil && trust.signer() == nil {
		err = errors.New("the signing CA is not among them")
	}
	if err != nil {
		return Trust{}, fmt.Errorf("reading the cluster's CAs: %w", err)
	}
	return trust, nil
}

// Digest tells one Trust from another.
func (t Trust) Digest() string {
	sum := sha256.Sum256([]byte(t.CAs + t.Signer))
	return hex.EncodeToString(sum[:8])
}

// Certificates returns the CAs.
func (t Trust) Certificates() []*x509.Certificate {
	cas, _ := pki.ParseCerts([]byte(t.CAs))
	return cas
}

func (t Trust) signer() *x509.Certificate {
	cas := t.Certificates()
	if i := slices.Index(pki.Pins(cas), t.Signer); i >= 0 {
		return cas[i]
	}
	return nil
}

// Signed reports whether cert comes from the Signer.
func (t Trust) Signed(cert *x509.Certificate) bool {
	signer := t.signer()
	return signer != nil && cert.CheckSignatureFrom(signer) == nil
}
