package revocation

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/test/want"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 500, time.UTC)

func issueAt(t *testing.T, moment time.Time) *x509.Certificate {
	t.Helper()
	ca, err := pki.NewCA("ca", now)
	want.NoError(t, err)
	leaf, err := ca.Issue(pki.Spec{User: "alice", Lifetime: time.Hour}, moment)
	want.NoError(t, err)
	return leaf.Cert
}

func TestAUsersEntryCoversWhatWasIssuedUntilThen(t *testing.T) {
	entry := Entry{User: "alice", RevokedAt: now}
	foreign := func(notBefore time.Time) *x509.Certificate {
		return &x509.Certificate{SerialNumber: big.NewInt(7), NotBefore: notBefore}
	}
	want.Equal(t, entry.covers(issueAt(t, now)), true)
	want.Equal(t, entry.covers(issueAt(t, now.Add(time.Nanosecond))), false)
	want.Equal(t, entry.covers(foreign(now.Truncate(time.Second))), true)
	want.Equal(t, entry.covers(foreign(now.Add(time.Second))), false)
}

func TestAReplicaWhoseClockIsBehindIssuesAndRevokesInOrder(t *testing.T) {
	var list List
	want.NoError(t, list.add(Entry{User: "alice", RevokedAt: now}, time.Time{}))
	behind := now.Add(-time.Minute)
	cert := issueAt(t, list.IssueTime("alice", behind))
	want.Equal(t, list.Entries[0].covers(cert), false)
	want.NoError(t, list.add(Entry{User: "alice", RevokedAt: behind}, time.Time{}))
	want.Equal(t, len(list.Entries), 1)
	want.Equal(t, list.Entries[0].covers(cert), true)
}

func TestTheListIsBounded(t *testing.T) {
	caAdded := now.Add(-time.Hour)
	list := List{Entries: []Entry{{User: "bob", RevokedAt: now, Serial: "01", Expires: now.Add(time.Minute)}}}
	for i := 1; i < maxEntries; i++ {
		want.NoError(t, list.add(Entry{User: fmt.Sprint(i), RevokedAt: now}, caAdded))
	}
	want.Equal(t, errors.Is(list.add(Entry{User: "new", RevokedAt: now}, caAdded), ErrFull), true)
	want.NoError(t, list.add(Entry{User: "1", RevokedAt: now}, caAdded))

	later := now.Add(time.Hour)
	want.NoError(t, list.add(Entry{User: "in place of the expired certificate", RevokedAt: later}, caAdded))
	want.Equal(t, errors.Is(list.add(Entry{User: "new", RevokedAt: later}, caAdded), ErrFull), true)
	want.NoError(t, list.add(Entry{User: "after a rotation of the CA", RevokedAt: later}, now.Add(time.Minute)))
	want.Equal(t, len(list.Entries), 2)
}
