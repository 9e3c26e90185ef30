//go:build lab

package chart

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

func TestATenantRemembersItsVersionAndRisesByOne(t *testing.T) {
	embedded := upstream.Kubernetes(t).Version
	older, own := upstream.Kubernetes(t).Minor(-1), upstream.Kubernetes(t).Minor(0)
	h := rig.StartHosting(t, 1)
	tenant := h.Tenant("rising")
	setVersion := func(version, wantStatus string) {
		tenant.Helm(append(tenant.AtNodePort(), "--set", "kubernetesVersion="+version)...)
		h.InTenants("rollout", "status", "statefulset/rising", "--timeout=170s")
		h.Eventually("the status", func() error { return rig.Printed(tenant.Nacelle(0, "server", "status"), wantStatus) })
	}
	setVersion(older, " serving "+older+": healthy")
	tenant.Connect()
	tenant.Kubectl("create", "configmap", "kept")
	setVersion("", " serving "+older+": healthy")
	setVersion(own, "Kubernetes "+embedded+": healthy")
	h.Must(rig.Printed(tenant.Nacelle(0, "server", "snapshot", "list"), "upgrade-"))
	h.Eventually("the data", func() error { return rig.Printed(tenant.TryKubectl("get", "configmap", "kept")) })
}
