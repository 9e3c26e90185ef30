package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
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
	// Names are DNS names and IPs. A certificate with names serves; one without is a client's.
	Names    []string
	Lifetime time.Duration
}

// Leaf is a certificate and its key, in PEM.
type Leaf struct {
	Cert            *x509.Certificate
	CertPEM, KeyPEM []byte
}

// PEM returns certificate and key together, so that one rename replaces both.
func (l Leaf) PEM() []byte { return slices.Concat(l.CertPEM, l.KeyPEM) }

// Issue signs a certificate for a new key.
func (ca CA) Issue(spec Spec, now time.Time) (Leaf, error) {
	key, err := NewKey()
	if err != nil {
		return Leaf{}, err
	}
	template := &x509.Certificate{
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
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Cert, key.Public(), ca.Key)
	if err != nil {
		return Leaf{}, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Leaf{}, err
	}
	keyPEM, err := EncodeKey(key)
	return Leaf{cert, ca.chainOf(cert), keyPEM}, err
}

// chainOf adds any intermediates to a server's certificate, for clients that know only the root.
func (ca CA) chainOf(cert *x509.Certificate) []byte {
	chain := []*x509.Certificate{cert}
	if slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		chain = append(chain, slices.DeleteFunc(append([]*x509.Certificate{ca.Cert}, ca.Chain...), IsSelfSigned)...)
	}
	return EncodeCerts(chain...)
}

// Timeless returns a self-signed certificate for name that is valid whatever the clock says.
func Timeless(name string) (Leaf, error) {
	key, err := NewKey()
	if err != nil {
		return Leaf{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyPEM, keyErr := EncodeKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return Leaf{}, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return Leaf{}, err
	}
	return Leaf{cert, EncodeCerts(cert), keyPEM}, nil
}

// ParseLeaf reads what Leaf.PEM wrote.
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

// RenewalTime returns the moment at which two thirds of the leaf's life are over.
func (l Leaf) RenewalTime() time.Time { return l.Issued().Add(l.lifetime() / 3 * 2) }

// Issued returns when the leaf was made.
func (l Leaf) Issued() time.Time { return l.Cert.NotBefore.Add(leafBackdate) }

func (l Leaf) lifetime() time.Duration { return l.Cert.NotAfter.Sub(l.Issued()) }

// Current reports whether the leaf is what ca would issue for spec, and not yet due for renewal.
func (l Leaf) Current(ca CA, spec Spec, now time.Time) bool {
	clockWentBack := now.Before(l.Issued().Add(-time.Minute))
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
