// Package rotation replaces a running cluster's CAs and keys, phase by phase.
//
// A rotation's state lives in the identity. Every sidecar derives its server's
// files from that and notes when the server runs with them. The leading one
// also runs the Driver, which goes on to the next phase when nothing holds it up.
package rotation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/pki"
)

// DefaultOverlap is long enough for most pods to be replaced anyway.
const DefaultOverlap = 30 * 24 * time.Hour

// Request begins a rotation, or changes the options of the one that is running.
type Request struct {
	// ID becomes the rotation's, so a request that is seen twice acts once.
	ID   string        `json:"id"`
	Kind identity.Kind `json:"kind"`
	// Overlap is nil for the default, or to keep that of a running rotation.
	Overlap   *time.Duration `json:"overlap,omitempty"`
	SkipNodes []string       `json:"skipNodes,omitempty"`
	SkipPods  bool           `json:"skipPods,omitempty"`
	CA        SuppliedCA     `json:"ca,omitzero"`
	// Expires keeps a request that nobody waits for any more from surprising the next start.
	Expires time.Time `json:"expires"`
}

// Host is what a request is judged by, besides the identity.
type Host struct {
	// CAFiles are the server's own --ca-cert and --ca-key.
	CAFiles  CAFiles
	APINames []string
	Now      time.Time
}

// Apply changes id as asked, or returns why not. It returns the rotation that runs.
func (r Request) Apply(id *identity.Identity, host Host) (*identity.Rotation, error) {
	running := id.Rotation(r.Kind)
	var err error
	// These two keep no old key, so they can begin again at any time. A second leak must not wait for the first.
	restarts := r.Kind == identity.AdminAccess || r.Kind == identity.Certs
	switch {
	case running != nil && running.ID == r.ID:
	case running == nil || restarts:
		running, err = r.begin(id, host)
	case !r.CA.IsZero():
		err = r.checkSameTarget(id, host)
	}
	if err != nil {
		return nil, err
	}
	if r.Overlap != nil {
		running.Overlap = *r.Overlap
	}
	running.SkipNodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(running.SkipNodes, r.SkipNodes))))
	running.SkipPods = running.SkipPods || r.SkipPods
	running.Waiting = identity.Wait{}
	return running, nil
}

func (r Request) begin(id *identity.Identity, host Host) (*identity.Rotation, error) {
	overlap := *cmp.Or(r.Overlap, new(DefaultOverlap))
	var target *identity.Key
	if r.Kind == identity.CA {
		var err error
		if target, err = r.target(id, host, overlap); err != nil {
			return nil, err
		}
	}
	rotation, err := id.Begin(r.ID, r.Kind, target, host.Now)
	if err == nil && slices.Contains(r.Kind.Phases(), identity.Overlap) {
		rotation.Overlap = overlap
	}
	return rotation, err
}

// target returns nil where a new CA is to be made.
func (r Request) target(id *identity.Identity, host Host, overlap time.Duration) (*identity.Key, error) {
	old, err := id.ClusterCAs.Active().CA()
	if err != nil {
		return nil, err
	}
	if expires := old.Cert.NotAfter; host.Now.Before(expires) && host.Now.Add(overlap).After(expires) {
		return nil, fmt.Errorf("the present CA expires at %s, before the overlap would end; choose a shorter --overlap", expires.UTC().Format(time.RFC3339))
	}
	supplied := r.CA
	if supplied.IsZero() {
		if supplied, err = host.CAFiles.Read(nil); err != nil || supplied.IsZero() {
			return nil, err
		}
	}
	ca, err := supplied.Parse(host.APINames, host.Now)
	switch {
	case err != nil:
		return nil, err
	case pki.Pin(ca.Cert) == pki.Pin(old.Cert):
		return nil, errors.New("the CA in --ca-cert has the key that the cluster already uses; give it one with a new key, or give the server itself a later certificate for this one")
	case host.Now.Add(overlap).After(ca.Cert.NotAfter):
		return nil, fmt.Errorf("the new CA expires at %s, before the overlap would end", ca.Cert.NotAfter.UTC().Format(time.RFC3339))
	}
	key, err := identity.Supplied(ca, host.Now)
	return &key, err
}

func (r Request) checkSameTarget(id *identity.Identity, host Host) error {
	given, givenErr := r.CA.Parse(host.APINames, host.Now)
	target, targetErr := id.ClusterCAs.Newest().CA()
	if err := errors.Join(givenErr, targetErr); err != nil || given.Cert.Equal(target.Cert) {
		return err
	}
	return errors.New("a rotation to another CA is running; let it end first, or hurry it with --overlap")
}
