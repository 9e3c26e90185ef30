// Package revocation keeps the list of users' revoked client certificates, and refuses their requests. Kubernetes itself
// can't revoke a certificate.
//
// The list is one key in etcd, so every replica and every backup has it. Each server follows that key with a Store.
package revocation

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	maxEntries = 1000
	// MaxNameLength limits the name of a user, in bytes.
	MaxNameLength = 256
)

// ErrFull means that the list has no room for another entry.
var ErrFull = fmt.Errorf("the list of revocations is full, with %d entries\n"+
	"Rotate the CA, which revokes every certificate and makes room again", maxEntries)

// List is what etcd holds, and what `nacelle kubeconfig revoked -o json` prints. Other versions read it, so add fields
// but never change one.
type List struct {
	// Entries has the oldest first.
	Entries []Entry `json:"revocations"`
}

// Entry revokes one certificate of a user, or all that were issued until RevokedAt.
type Entry struct {
	User      string    `json:"user"`
	RevokedAt time.Time `json:"revokedAt"`
	// Serial and Expires are set if the entry is for one certificate.
	Serial  string    `json:"serial,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

var errAdmin = errors.New("the admin's kubeconfig can't be revoked this way\nReplace it with `nacelle rotate admin`")

// OfUser returns the entry that revokes every certificate that the user has until now.
func OfUser(user string, now time.Time) (Entry, error) {
	if user == cluster.AdminUser {
		return Entry{}, errAdmin
	}
	return Entry{User: user, RevokedAt: now.UTC()}, checkUser(user)
}

// OfCertificate returns the entry that revokes only cert.
func OfCertificate(cert *x509.Certificate, now time.Time) (Entry, error) {
	user := cert.Subject.CommonName
	isAdminGroup := func(group string) bool { return strings.HasPrefix(group, cluster.AdminGroupPrefix) }
	if user == cluster.AdminUser && slices.ContainsFunc(cert.Subject.Organization, isAdminGroup) {
		return Entry{}, errAdmin
	}
	return Entry{User: user, RevokedAt: now.UTC(), Serial: pki.Serial(cert), Expires: cert.NotAfter}, checkUser(user)
}

func checkUser(user string) error {
	switch {
	case user == "" || len(user) > MaxNameLength:
		return fmt.Errorf("the user's name must have 1 to %d bytes", MaxNameLength)
	case cluster.IsSystemName(user):
		return fmt.Errorf("%q is a name of the cluster's own parts or of its nodes, which can't be revoked\n"+
			"Only `nacelle rotate ca` ends such a certificate early", user)
	}
	return nil
}

// covers reports whether the entry revokes cert, which must be one of the entry's user.
func (e Entry) covers(cert *x509.Certificate) bool {
	if e.Serial != "" {
		return e.Serial == pki.Serial(cert)
	}
	issued, known := pki.ExactIssueTime(cert)
	if !known {
		// NotBefore may be backdated, so this errs on the side of revoking.
		issued = cert.NotBefore
	}
	return !issued.After(e.RevokedAt)
}

// IssueTime returns the time with which to issue a certificate to the user, so that the list doesn't cover it. That is
// now, unless the replica that revoked the user has a clock that is ahead.
func (l List) IssueTime(user string, now time.Time) time.Time {
	for _, entry := range l.Entries {
		if entry.User == user && entry.Serial == "" && !now.After(entry.RevokedAt) {
			return entry.RevokedAt.Add(time.Nanosecond)
		}
	}
	return now
}

// add puts entry at the end of the list, in place of any earlier one for the same certificates. oldestCA is when the oldest
// of the trusted CAs was added. If room is short, the entries from before then are dropped, because the CAs of their
// certificates are gone.
func (l *List) add(entry Entry, oldestCA time.Time) error {
	now := entry.RevokedAt
	if entry.Serial == "" { // it must cover whatever was issued with IssueTime
		entry.RevokedAt = l.IssueTime(entry.User, now)
	}
	l.Entries = slices.DeleteFunc(l.Entries, func(old Entry) bool {
		return old.User == entry.User && old.Serial == entry.Serial || old.Serial != "" && now.After(old.Expires)
	})
	if len(l.Entries) >= maxEntries && oldestCA.Before(now) {
		l.Entries = slices.DeleteFunc(l.Entries, func(old Entry) bool { return old.RevokedAt.Before(oldestCA) })
	}
	if len(l.Entries) >= maxEntries {
		return ErrFull
	}
	l.Entries = append(l.Entries, entry)
	return nil
}
