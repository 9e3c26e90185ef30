//go:build lab

package operator

import (
	"fmt"
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// twoHosts is a management cluster that hosts acme, and a second cluster in which the operator is a namespace's admin.
type twoHosts struct {
	*management
	second *rig.Hosting
	acme   *rig.API
	// here is the endpoint, and there the same port of the second cluster.
	here, there string
	replicas    int
}

func startTwoHosts(t *testing.T, replicas int) *twoHosts {
	t.Helper()
	m := startManagement(t, replicas)
	h := &twoHosts{management: m, second: &rig.Hosting{Cluster: m.Beside("second")}, replicas: replicas}
	h.second.Worker = h.second.Join(h.second.Machine("second-host"))
	t.Cleanup(func() {
		if t.Failed() {
			h.second.TryKubectl("get", "pods,events", "--all-namespaces")
			h.second.Worker.Shell("cp -r /var/log/pods " + m.Lab.LogDir() + "/second-pods")
		}
	})
	h.second.Kubectl("create", "namespace", rig.TenantNamespace)
	h.second.Kubectl("--namespace=default", "create", "serviceaccount", "operator")
	h.second.InTenants("create", "rolebinding", "operator", "--clusterrole=admin", "--serviceaccount=default:operator")
	m.planes.PutKubeconfig("second", h.second.Server.ReadFile(accountKubeconfig(h.second.API, "default", "operator")))
	h.here, h.there = fmt.Sprint(m.Worker.IP, ":30443"), fmt.Sprint(h.second.Worker.IP, ":30443")
	h.set("")
	m.planes.Holds("acme", api.Available)
	h.acme = m.connect("acme")
	return h
}

// set gives acme more of a spec.
func (h *twoHosts) set(more string, args ...any) {
	h.T.Helper()
	h.planes.Set("acme", "type: Hosted, version: %s, replicas: %d, hosted: {service: {type: NodePort}, endpoint: '%s'}, %s",
		h.version, h.replicas, h.here, fmt.Sprintf(more, args...))
}

const inSecond = "hosting: {kubeconfigSecret: {name: second}}, "

func (h *twoHosts) startWriters() *writers {
	w := startWriters(h.acme, h.Worker.IP.String(), h.here, h.there)
	w.awaitWrite(h.here)
	return w
}

// move changes the spec under writes at both addresses.
func (h *twoHosts) move(more string, args ...any) *api.NacelleControlPlane {
	h.T.Helper()
	w := h.startWriters()
	h.set(more, args...)
	h.planes.Holds("acme", api.Configured)
	w.awaitWrite(h.there)
	w.finish(h.here)
	return h.planes.Holds("acme", api.Available)
}

func TestMoveOfATenant(t *testing.T) {
	h := startTwoHosts(t, 1)
	h.set("hosting: {kubeconfigSecret: {name: acme-kubeconfig}, namespace: default}, move: {address: '%s'}", h.there)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "can't be hosted in the cluster that it serves", "nothing could restart it")
	h.set(inSecond)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "set move.address")

	h.second.AddVolume()
	moved := h.move(inSecond+"move: {address: '%s'}", h.second.Worker.IP)
	want.Equal(t, moved.Status.Forwarders, []api.Forwarder{{Move: 1, Namespace: rig.TenantNamespace}})
	h.Must(rig.Contains(h.InTenants("logs", "ncp-acme-0"), "Handed the data over", "forwarding its clients"))
}
