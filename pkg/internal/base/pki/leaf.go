package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"slices"
	"time"
)

// leafBackdate lets a peer whose clock is behind accept a new certificate.
const leafBackdate = time.Hour

// Spec describes a leaf certificate.
type Spec struct {
	User   string
	Groups []string
	// Names holds DNS names and IP addresses. With names, the certificate is a serving certificate. Without, it is a
	// client certificate.
	Names    []string
	Lifetime time.Duration
}

// Leaf is a certificate and its key, in PEM.
type Leaf struct {
	Cert            *x509.Certificate
	CertPEM, KeyPEM []byte
}

// PEM returns the certificate followed by the key. Stored in one file, both can be replaced atomically.
func (l Leaf) PEM() []byte { return slices.Concat(l.CertPEM, l.KeyPEM) }

// Issue creates a key and signs a certificate for it.
func (ca CA) Issue(spec Spec, now time.Time) (Leaf, error) {
	key, err := NewKey()
	if err != nil {
		return Leaf{}, err
	}
	leaf, err := ca.Certify(spec, key.Public(), now)
	if err != nil {
		return Leaf{}, err
	}
	leaf.KeyPEM, err = EncodeKey(key)
	return leaf, err
}

// Certify signs a certificate for a public key. The result has no private key.
func (ca CA) Certify(spec Spec, key crypto.PublicKey, now time.Time) (Leaf, error) {
	template := &x509.Certificate{
		SerialNumber:          newSerial(now),
		Subject:               pkix.Name{CommonName: spec.User, Organization: spec.Groups},
		NotBefore:             now.Add(-leafBackdate),
		NotAfter:              now.Add(spec.Lifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	for _, name := range spec.Names {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Cert, key, ca.Key)
	if err != nil {
		return Leaf{}, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Leaf{}, err
	}
	return Leaf{Cert: cert, CertPEM: ca.chainOf(cert)}, nil
}

// chainOf returns cert as PEM. It appends the intermediate CAs to a serving certificate, for clients that trust only
// the root.
func (ca CA) chainOf(cert *x509.Certificate) []byte {
	chain := []*x509.Certificate{cert}
	if slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		chain = append(chain, slices.DeleteFunc(append([]*x509.Certificate{ca.Cert}, ca.Chain...), IsSelfSigned)...)
	}
	return EncodeCerts(chain...)
}

// NewNonExpiringLeaf returns a self-signed serving certificate for name that is valid from 1970 to 9999, so a wrong clock can't
// invalidate it.
func NewNonExpiringLeaf(name string) (Leaf, error) {
	key, err := NewKey()
	if err != nil {
		return Leaf{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return Leaf{}, err
	}
	keyPEM, err := EncodeKey(key)
	if err != nil {
		return Leaf{}, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Leaf{}, err
	}
	return Leaf{cert, EncodeCerts(cert), keyPEM}, nil
}

// ParseLeaf parses the output of Leaf.PEM.
func ParseLeaf(data []byte) (Leaf, error) {
	certs, err := ParseCerts(data)
	if err != nil {
		return Leaf{}, err
	}
	key, err := ParseKey(data)
	if err != nil {
		return Leaf{}, err
	}
	keyPEM, err := EncodeKey(key)
	return Leaf{certs[0], EncodeCerts(certs...), keyPEM}, err
}

// RenewalTime returns the time at which two thirds of the certificate's lifetime have passed.
func (l Leaf) RenewalTime() time.Time { return l.IssuedAt().Add(l.lifetime() / 3 * 2) }

// IssuedAt returns when the certificate was issued. Its NotBefore is earlier, by leafBackdate.
func (l Leaf) IssuedAt() time.Time { return l.Cert.NotBefore.Add(leafBackdate) }

func (l Leaf) lifetime() time.Duration { return l.Cert.NotAfter.Sub(l.IssuedAt()) }

// IsCurrent reports whether the certificate can stay in use: ca signed it, it matches spec, and it is not due for
// renewal.
func (l Leaf) IsCurrent(ca CA, spec Spec, now time.Time) bool {
	clockWentBack := now.Before(l.IssuedAt().Add(-time.Minute))
	return !clockWentBack && now.Before(l.RenewalTime()) &&
		(l.lifetime()-spec.Lifetime).Abs() <= time.Second &&
		l.Cert.Subject.CommonName == spec.User &&
		sameItems(l.Cert.Subject.Organization, spec.Groups) &&
		sameItems(Names(l.Cert.DNSNames, l.Cert.IPAddresses), spec.Names) &&
		l.Cert.CheckSignatureFrom(ca.Cert) == nil && bytes.Equal(l.CertPEM, ca.chainOf(l.Cert))
}

// Names lists the DNS names and IPs of a certificate or a request as text.
func Names(dnsNames []string, ips []net.IP) []string {
	names := slices.Clone(dnsNames)
	for _, ip := range ips {
		names = append(names, ip.String())
	}
	return names
}

func sameItems(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
