//go:build lab

package operator

import (
	"fmt"
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// twoHosts is a management cluster that hosts the tenant acme, and a second hosting cluster in which the operator is
// a namespace's admin.
type twoHosts struct {
	*management
	second *rig.Hosting
	acme   *rig.API
	// here is the tenant's endpoint, and there is the same port in the second cluster.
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

// set applies acme's usual spec, with more fields.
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

// move changes the spec while clients write to both addresses, and waits until the tenant move has finished.
func (h *twoHosts) move(more string, args ...any) *api.NacelleControlPlane {
	h.T.Helper()
	w := h.startWriters()
	h.set(more, args...)
	h.planes.Holds("acme", api.Configured)
	w.awaitWrite(h.there)
	w.finish(h.here)
	return h.planes.Holds("acme", api.Available)
}

func (h *twoHosts) awaitNothingInSecond(kinds string) {
	h.T.Helper()
	h.Eventually(kinds+" to go", func() error {
		return rig.Printed(h.second.TryKubectl("--namespace", rig.TenantNamespace, "get", kinds), "No resources found")
	})
}

// TestMoveOfATenant checks the refusals, the rollback and the success of a move to another hosting cluster.
func TestMoveOfATenant(t *testing.T) {
	h := startTwoHosts(t, 1)
	h.set("hosting: {kubeconfigSecret: {name: acme-kubeconfig}, namespace: default}, move: {address: '%s'}", h.there)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "can't be hosted in the cluster that it serves", "nothing could restart it")
	h.set(inSecond)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "set move.address")
	h.planes.Set("acme", "type: Hosted, version: %s, hosted: {service: {type: NodePort}, endpoint: '%s', kubernetesVersion: '%s'}, "+
		inSecond+"move: {address: '%s'}", h.version, h.here, upstream.Kubernetes(t).Minor(-2), h.there)
	h.planes.Expect("acme", api.Configured, "MoveRefused", "can't also change hosted.kubernetesVersion")

	t.Log("A move whose new pod can't start is rolled back, and leaves nothing there.")
	w := h.startWriters()
	h.set(inSecond+"move: {address: '%s'}", h.there)
	h.planes.Expect("acme", api.Configured, "Moving", "can't be scheduled")
	h.set(inSecond+"move: {address: '%s', timeout: 1s}", h.there)
	h.planes.Expect("acme", api.Configured, "RolledBack", "it timed out after 1s", "can't be scheduled")
	h.awaitNothingInSecond("statefulsets,services,secrets,persistentvolumeclaims")
	w.finish(h.here)

	t.Log("A change of the spec tries again.")
	h.second.AddVolume()
	moved := h.move(inSecond+"move: {address: '%s'}", h.second.Worker.IP)
	want.Equal(t, moved.Status.Forwarders, []api.Forwarder{{Move: 1, Namespace: rig.TenantNamespace}})
	h.Must(rig.Contains(h.InTenants("logs", "ncp-acme-0"), "Committed the tenant move", "forwarding its clients"))
}
