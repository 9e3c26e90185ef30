// Package rotation replaces a running cluster's CAs and keys, phase by phase.
//
// A rotation's state is stored in the identity. Each sidecar writes its server's files from the identity, and records
// there when the server has applied them. The leader's sidecar also runs the Driver, which advances a rotation to its next
// phase when all of the current phase's checks pass. `nacelle rotate` and the chart's rotate values begin rotations.
package rotation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/pki"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// DefaultOverlap is how long the old and the new credential are both accepted. Most pods are replaced within that time anyway.
const DefaultOverlap = 30 * 24 * time.Hour

// Request begins a rotation, or changes the options of the one that is running.
type Request struct {
	// ID becomes the ID of the rotation, so that a request that is read twice takes effect only once.
	ID   string        `json:"id"`
	Kind identity.Kind `json:"kind"`
	// Overlap is nil for the default, or to keep that of a running rotation.
	Overlap   *time.Duration `json:"overlap,omitempty"`
	SkipNodes []string       `json:"skipNodes,omitempty"`
	SkipPods  bool           `json:"skipPods,omitempty"`
	CA        SuppliedCA     `json:"ca,omitzero"`
	// KeyType is the type of the new service-account key. If it is empty, the server's setting decides.
	KeyType identity.KeyType `json:"keyType,omitempty"`
	// Remote is set for a request that came through the API, which may ask for less than one from the server's machine.
	Remote bool `json:"remote,omitempty"`
	// Expires is when the command stops waiting. After that the request is discarded, so that it can't take effect at a later start.
	Expires time.Time `json:"expires"`
}

// Inputs holds the server's settings and the time, on which a rotation depends besides the identity.
type Inputs struct {
	// CAFiles are the server's own --ca-cert and --ca-key.
	CAFiles CAFiles
	// KeyType is the server's --service-account-key-type. It is empty if that isn't set.
	KeyType identity.KeyType
	// APINames are the names for which a CA must be able to issue the API's certificate.
	APINames []string
	Now      time.Time
}

// Apply changes id as the request asks, and returns the running rotation. An error means that the request is refused.
func (r Request) Apply(id *identity.Identity, inputs Inputs) (*identity.Rotation, error) {
	if r.Remote {
		if err := r.checkRemote(id, inputs); err != nil {
			return nil, err
		}
	}
	running := id.Rotation(r.Kind)
	var err error
	// These two kinds keep no old key, so they can begin again at any time. Revoking a second leak must not wait for the first.
	canBeginAgain := r.Kind == identity.AdminAccess || r.Kind == identity.Certs
	switch {
	case running != nil && running.ID == r.ID: // this request has already begun it
	case running == nil || canBeginAgain:
		running, err = r.begin(id, inputs)
	case !r.CA.IsZero():
		err = r.checkSameCA(id, inputs)
	case r.KeyType != "":
		err = r.checkSameKeyType(id)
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

// begin adds a new rotation to id.
func (r Request) begin(id *identity.Identity, inputs Inputs) (*identity.Rotation, error) {
	overlap := DefaultOverlap
	if r.Overlap != nil {
		overlap = *r.Overlap
	}
	var target *identity.Key
	var err error
	switch r.Kind {
	case identity.CA:
		target, err = r.targetCA(id, inputs, overlap)
	case identity.ServiceAccountKey:
		target, err = r.newSigningKey(id, inputs)
	}
	if err != nil {
		return nil, err
	}
	rotation, err := id.BeginRotation(r.ID, r.Kind, target, inputs.Now)
	if err == nil && slices.Contains(r.Kind.Phases(), identity.Overlap) {
		rotation.Overlap = overlap
	}
	return rotation, err
}

// targetCA returns the user's CA from the request or from the server's settings, after checking that the rotation can
// switch to it. It returns nil if there is none, in which case Nacelle creates a new CA.
func (r Request) targetCA(id *identity.Identity, inputs Inputs, overlap time.Duration) (*identity.Key, error) {
	old, err := id.ClusterCAs.Active().CA()
	if err != nil {
		return nil, err
	}
	if expires := old.Cert.NotAfter; inputs.Now.Before(expires) && inputs.Now.Add(overlap).After(expires) {
		return nil, fmt.Errorf("the current CA expires at %s, before the overlap would end; choose a shorter --overlap",
			expires.UTC().Format(time.RFC3339))
	}
	supplied := r.CA
	if supplied.IsZero() {
		supplied, err = inputs.CAFiles.Read(nil)
		if err != nil || supplied.IsZero() {
			return nil, err
		}
	}
	ca, err := supplied.Parse(inputs.APINames, inputs.Now)
	switch {
	case err != nil:
		return nil, err
	case pki.Pin(ca.Cert) == pki.Pin(old.Cert):
		return nil, errors.New("the CA in --ca-cert has the key that the cluster already uses; " +
			"supply a CA with a new key, or to renew this one, give its new certificate to the server's own --ca-cert")
	case inputs.Now.Add(overlap).After(ca.Cert.NotAfter):
		return nil, fmt.Errorf("the new CA expires at %s, before the overlap would end", ca.Cert.NotAfter.UTC().Format(time.RFC3339))
	}
	key, err := identity.NewSuppliedCA(ca, inputs.Now)
	return &key, err
}

// checkSameCA refuses a request whose CA differs from the one that the running rotation switches to.
func (r Request) checkSameCA(id *identity.Identity, inputs Inputs) error {
	requested, err := r.CA.Parse(inputs.APINames, inputs.Now)
	if err != nil {
		return err
	}
	target, err := id.ClusterCAs.Newest().CA()
	if err != nil {
		return err
	}
	if !requested.Cert.Equal(target.Cert) {
		return errors.New("a rotation to another CA is running; let it end first, or shorten it with --overlap")
	}
	return nil
}
