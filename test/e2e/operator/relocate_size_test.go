//go:build lab && long

package operator

import (
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestMoveToAnotherSize(t *testing.T) {
	h := startTwoHosts(t, 1)
	set := func(size, hosting, address string) {
		h.planes.Set("acme", "type: Hosted, version: %s, hosted: {service: {type: NodePort}, endpoint: '%s', storage: {size: %s}}, "+
			hosting+"move: {address: '%s'}", h.version, h.here, size, address)
	}
	h.second.AddVolume()
	set("4Gi", inSecond, h.there)
	h.planes.Holds("acme", api.Configured)
	h.second.Tenant("ncp-acme").AwaitQuota(0, 1024)

	t.Log("A move back is refused if the forwarder's volume can't have the size, and changes nothing there.")
	set("4Gi", "", h.here)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "the forwarder in the target cluster has other storage")
	set("16Gi", "", h.here)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "in the target cluster, claim data-ncp-acme-0 can't grow from 8Gi to 16Gi")
	want.Equal(t, h.InTenants("get", "pvc", "data-ncp-acme-0", "--output=jsonpath={.spec.resources.requests.storage}"), "8Gi")
	h.Must(rig.Printed(h.second.Tenant("ncp-acme").Nacelle(0, "server", "status")))
}
