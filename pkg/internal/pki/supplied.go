package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// MaxSuppliedSize bounds each file of a user's CA.
const MaxSuppliedSize = 64 << 10

const shortestRSAKey = 2048

// ParseSupplied reads a user's CA, and checks that it can serve a cluster now.
// The other certificates in certPEM, in any order, are an intermediate's issuers.
func ParseSupplied(certPEM, keyPEM []byte, now time.Time) (CA, error) {
	certs, err := ParseCerts(certPEM)
	if err != nil {
		return CA{}, errors.New("found no certificate in PEM")
	}
	if bytes.Contains(keyPEM, []byte("ENCRYPTED")) {
		return CA{}, errors.New("the key has a passphrase; remove it with `openssl pkey`")
	}
	key, err := ParseKey(keyPEM)
	if err != nil {
		return CA{}, errors.New("found no private key in PEM")
	}
	switch key := key.(type) {
	case *ecdsa.PrivateKey:
	case *rsa.PrivateKey:
		if key.N.BitLen() < shortestRSAKey {
			return CA{}, fmt.Errorf("the RSA key has %d bits, want at least %d", key.N.BitLen(), shortestRSAKey)
		}
	default:
		return CA{}, errors.New("the key must be ECDSA or RSA")
	}
	own := slices.IndexFunc(certs, func(cert *x509.Certificate) bool { return keyMatches(cert, key) })
	if own < 0 {
		return CA{}, errors.New("the key does not belong to the certificate")
	}
	ca := CA{Cert: certs[own], Key: key}
	if ca.Chain, err = orderChain(ca.Cert, slices.Delete(slices.Clone(certs), own, own+1)); err != nil {
		return CA{}, err
	}
	for _, cert := range certs {
		if !cert.IsCA {
			return CA{}, fmt.Errorf("the certificate of %q is not a CA's", cert.Subject)
		}
		if !ValidAt(cert, now) {
			return CA{}, fmt.Errorf("the certificate of %q has expired or is not yet valid: it is for %s to %s",
				cert.Subject, cert.NotBefore.UTC().Format(time.RFC3339), cert.NotAfter.UTC().Format(time.RFC3339))
		}
	}
	return ca, nil
}

func orderChain(cert *x509.Certificate, others []*x509.Certificate) (chain []*x509.Certificate, err error) {
	for len(others) > 0 {
		issuer := slices.IndexFunc(others, func(other *x509.Certificate) bool { return cert.CheckSignatureFrom(other) == nil })
		if issuer < 0 {
			return nil, fmt.Errorf("the certificate of %q is not among the CA's issuers", others[0].Subject)
		}
		cert = others[issuer]
		chain, others = append(chain, cert), slices.Delete(others, issuer, issuer+1)
	}
	return chain, nil
}

// CanIssue tries the CA out, since its constraints may rule out a client's certificate, or a server's for these names.
func (ca CA) CanIssue(names []string, now time.Time) error {
	roots := x509.NewCertPool()
	roots.AddCert(ca.Cert)
	for usage, spec := range map[x509.ExtKeyUsage]Spec{x509.ExtKeyUsageClientAuth: {}, x509.ExtKeyUsageServerAuth: {Names: names}} {
		spec.User, spec.Lifetime = "trial", time.Minute
		leaf, err := ca.Issue(spec, now)
		if err == nil {
			_, err = leaf.Cert.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage}})
		}
		if err != nil {
			return fmt.Errorf("the CA can't issue the cluster's certificates: %w", err)
		}
	}
	return nil
}
