//go:build lab && long

package replicas

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// TestEveryReplicaServesTheChosenVersion includes replicas that join after the chart's value has been removed.
func TestEveryReplicaServesTheChosenVersion(t *testing.T) {
	older, next := upstream.Kubernetes(t).Minor(-2), upstream.Kubernetes(t).Minor(-1)
	f := start(t, 3, "--set", "kubernetesVersion="+older)
	wantServed := func(minor string) {
		t.Helper()
		for ordinal := range 3 {
			f.Must(rig.Printed(f.Nacelle(ordinal, "server", "status"), " serving "+minor+": "))
		}
	}
	setVersion := func(minor string) {
		f.Helm("--set", "kubernetesVersion="+minor)
		f.Hosting.InTenants("rollout", "status", "statefulset/"+f.Name, "--timeout=170s")
	}
	wantServed(older)

	f.step("remove the value", 3, func() { setVersion("") })
	f.step("wipe a volume", 3, func() { f.wipe(1) })
	wantServed(older)

	f.step("raise the version", 3, func() { setVersion(next) })
	wantServed(next)
}
