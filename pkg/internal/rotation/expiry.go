package rotation

import (
	"bytes"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// A CA that the user brought can't be given new dates, as ours can, and nothing works once it has expired.

const (
	// lastChance is how long before the old CA's end a rotation stops waiting, so that only late nodes are locked out.
	lastChance = time.Hour
	// shortestOverlap still gives the others time to follow.
	shortestOverlap = 5 * time.Minute
)

func runsOutOfTime(id *identity.Identity, r identity.Rotation) bool {
	old, err := id.ClusterCAs.Active().CA()
	return err == nil && id.ClusterCAs.Active().Supplied && time.Until(old.Cert.NotAfter) < lastChance && time.Since(r.Since) > shortestOverlap
}

// extend puts a certificate with a later end in place of the one for the same name and key. Nothing that it signed needs replacing.
func extend(id *identity.Identity, ca pki.CA) (changed bool) {
	for i, key := range id.ClusterCAs {
		old, err := key.CA()
		if err == nil && pki.Pin(old.Cert) == pki.Pin(ca.Cert) && bytes.Equal(old.Cert.RawSubject, ca.Cert.RawSubject) && ca.Cert.NotAfter.After(old.Cert.NotAfter) {
			key.Certificate, key.Issuers, key.Supplied = string(pki.EncodeCerts(ca.Cert)), string(pki.EncodeCerts(ca.Chain...)), true
			id.ClusterCAs[i], changed = key, true
		}
	}
	return changed
}

// OutliveCA takes up a later certificate for the cluster's CA from the server's
// --ca-cert. If the CA has expired, it signs with the next one at once. It needs no API.
func (h Host) OutliveCA(id *identity.Identity) (changed bool) {
	if supplied, err := h.CAFiles.Read(nil); err == nil && !supplied.IsZero() {
		ca, err := supplied.Parse(h.APINames, h.Now)
		changed = err == nil && extend(id, ca)
	}
	isValid := func(key identity.Key) bool {
		ca, err := key.CA()
		return err == nil && h.Now.Before(ca.Cert.NotAfter)
	}
	if active := id.ClusterCAs.Active(); !active.Supplied || isValid(active) {
		return changed
	}
	if id.Rotation(identity.CA) == nil && h.CAFiles.Cert != "" {
		_, _ = Request{ID: newID(), Kind: identity.CA, Overlap: new(time.Duration(0))}.begin(id, h) // a refusal changes nothing
	}
	for r := id.Rotation(identity.CA); r != nil && !id.ClusterCAs.Newest().Active && isValid(id.ClusterCAs.Newest()); {
		id.Advance(identity.CA, h.Now)
		changed = true
	}
	return changed
}
