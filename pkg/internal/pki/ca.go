// Package pki makes keys and certificates.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"
)

const (
	caLifetime = 10 * 365 * 24 * time.Hour
	// Copies of a CA in kubeconfigs and on workers must stay valid when a clock that ran ahead is corrected.
	caBackdate = 365 * 24 * time.Hour
)

// CA is a certificate authority that can sign.
type CA struct {
	Cert *x509.Certificate
	Key  crypto.Signer
	// Chain is an intermediate's issuers, the nearest first.
	Chain []*x509.Certificate
}

// NewCA makes a self-signed CA with a new key.
func NewCA(commonName string, now time.Time) (CA, error) {
	key, err := NewKey()
	if err != nil {
		return CA{}, err
	}
	return selfSign(&x509.Certificate{Subject: pkix.Name{CommonName: commonName}}, key, now)
}

// Redated returns the CA with dates around now. Its name and key stay, so the
// certificates that it issued and its pin still hold.
func (ca CA) Redated(now time.Time) (CA, error) {
	return selfSign(&x509.Certificate{RawSubject: ca.Cert.RawSubject, SubjectKeyId: ca.Cert.SubjectKeyId}, ca.Key, now)
}

func selfSign(template *x509.Certificate, key crypto.Signer, now time.Time) (CA, error) {
	template.NotBefore, template.NotAfter = now.Add(-caBackdate), now.Add(caLifetime)
	template.IsCA, template.BasicConstraintsValid = true, true
	template.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return CA{}, err
	}
	cert, err := x509.ParseCertificate(der)
	return CA{Cert: cert, Key: key}, err
}

// IsSelfSigned reports whether cert is a root's.
func IsSelfSigned(cert *x509.Certificate) bool { return cert.CheckSignatureFrom(cert) == nil }

// ParseCA reads a CA and then its issuers from PEM, and checks that the key is the certificate's.
func ParseCA(certPEM, keyPEM []byte) (CA, error) {
	certs, err := ParseCerts(certPEM)
	if err != nil {
		return CA{}, err
	}
	key, err := ParseKey(keyPEM)
	if err != nil {
		return CA{}, err
	}
	if !certs[0].IsCA {
		return CA{}, fmt.Errorf("the certificate of %q is not a CA's", certs[0].Subject.CommonName)
	}
	if !keyMatches(certs[0], key) {
		return CA{}, errors.New("the key does not belong to the certificate")
	}
	return CA{Cert: certs[0], Key: key, Chain: certs[1:]}, nil
}

// ValidAt reports whether now lies within the certificate's dates.
func ValidAt(cert *x509.Certificate, now time.Time) bool {
	return !now.Before(cert.NotBefore) && !now.After(cert.NotAfter)
}
