package rotation

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestRequestsFromAfarLeaveTheHostsChoicesAlone(t *testing.T) {
	own := authority.New(t, "own", nil, nil)
	for name, test := range map[string]struct {
		request Request
		prepare func(*identity.Identity, *Inputs)
		refusal string
	}{
		"a CA in the request": {Request{Kind: identity.CA, CA: SuppliedCA{own.CertPEM, own.KeyPEM}},
			func(*identity.Identity, *Inputs) {}, "a CA can't be supplied"},
		"the host's CA is in use": {Request{Kind: identity.CA},
			func(id *identity.Identity, _ *Inputs) { id.ClusterCAs[0].Supplied = true }, "it is supplied with --ca-cert"},
		"the host has chosen the next CA": {Request{Kind: identity.CA},
			func(_ *identity.Identity, in *Inputs) { in.CAFiles.Cert = "next.crt" }, "it is supplied with --ca-cert"},
		"the host has chosen a key type": {Request{Kind: identity.ServiceAccountKey, KeyType: identity.ECDSA},
			func(_ *identity.Identity, in *Inputs) { in.KeyType = identity.RSA }, "can't be overridden"},
		"too many admins": {Request{Kind: identity.AdminAccess},
			func(id *identity.Identity, _ *Inputs) { id.Admin.Revoked = make([]string, maxRevokedAdmins) }, "rotated 1000 times"},
		"too many nodes": {Request{Kind: identity.CA, SkipNodes: make([]string, maxSkippedNodes+1)},
			func(*identity.Identity, *Inputs) {}, "at most 1000 nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			id, inputs := initializedIdentity(t)
			test.prepare(id, &inputs)
			before := encoded(t, id)
			test.request.ID, test.request.Remote = "new", true
			_, err := test.request.Apply(id, inputs)
			want.Error(t, err, test.refusal)
			want.Equal(t, encoded(t, id), before)
		})
	}
}
