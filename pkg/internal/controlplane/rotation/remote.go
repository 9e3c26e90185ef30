package rotation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// These keep requests through the API from growing the identity until its Secret can't hold it.
const (
	maxRevokedAdmins = 1000
	maxSkippedNodes  = 1000
)

const askTheHost = "Ask whoever runs the server to rotate it there"

// checkRemote refuses what the cluster's admin may not ask for through the API. The admin need not be trusted by whoever
// runs the server, and may be an intruder whom a rotation is about to lock out.
func (r Request) checkRemote(id *identity.Identity, inputs Inputs) error {
	hasSuppliedCA := inputs.CAFiles.Cert != "" || slices.ContainsFunc(id.ClusterCAs, func(ca identity.Key) bool { return ca.Supplied })
	var skipped []string
	running := id.Rotation(r.Kind)
	if running != nil {
		skipped = running.SkipNodes
	}
	switch {
	case !r.CA.IsZero(): // whoever has the CA's key can issue any certificate
		return errors.New("a CA can't be supplied from afar\n" + askTheHost)
	case r.Kind == identity.EtcdCA:
		return errors.New("etcd's CA can't be rotated from afar, because that restarts the servers\n" + askTheHost)
	case r.Kind == identity.CA && hasSuppliedCA:
		return errors.New("the cluster's CA can't be rotated from afar, because it is supplied with --ca-cert\n" + askTheHost)
	case r.Kind == identity.AdminAccess && len(id.Admin.Revoked) >= maxRevokedAdmins:
		return fmt.Errorf("the admin's kubeconfig has been rotated %d times, which is the limit from afar\n%s",
			maxRevokedAdmins, askTheHost)
	case r.KeyType != "" && inputs.KeyType != "" && r.KeyType != inputs.KeyType:
		return fmt.Errorf("the server's --service-account-key-type is %s, which can't be overridden from afar", inputs.KeyType)
	case r.Overlap != nil && running != nil && *r.Overlap > running.Overlap:
		return fmt.Errorf("the running rotation has an overlap of %s, and from afar it can only be shortened", running.Overlap)
	case r.Overlap != nil && running == nil && *r.Overlap > DefaultOverlap:
		return fmt.Errorf("from afar, --overlap can be at most %.0fd", DefaultOverlap.Hours()/24)
	case len(r.SkipNodes) > 0 && len(skipped)+len(r.SkipNodes) > maxSkippedNodes:
		return fmt.Errorf("from afar, a rotation can skip at most %d nodes\nDelete their Node objects instead", maxSkippedNodes)
	}
	return nil
}
