//go:build lab && long

package operator

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestClusterctlMove checks that `clusterctl move` moves an External control plane, and is blocked for a Hosted one.
func TestClusterctlMove(t *testing.T) {
	m := startClusterAPI(t, 1)
	far := m.startBareManagement("far")
	installClusterAPI(far.API)
	m.Server.WriteFile("/root/far.kubeconfig", far.Host.ReadFile(rig.Kubeconfig), 0o600)
	move := func(from, to string) []string {
		return clusterctl(t, "move", "--namespace", rig.TenantNamespace, "--kubeconfig", from, "--to-kubeconfig", to, "-v=5")
	}

	t.Log("An External control plane moves back and forth on its own credential.")
	stock := m.startStock()
	m.planes.PutKubeconfig("stock-admin", stock.Host.ReadFile(stock.KubeconfigPath))
	m.planes.Must(clusterManifest, "stock", "stock", "")
	m.planes.Set("stock", "type: External, external: {kubeconfigSecret: {name: stock-admin}}")
	m.planes.Holds("stock", api.Available)
	m.planes.Remove("stock-admin", &corev1.Secret{})
	type side struct {
		*planes.View
		kubeconfig string
	}
	from, to := side{m.planes, rig.Kubeconfig}, side{far.planes, "/root/far.kubeconfig"}
	for range 10 {
		awaitProvisioned(from.View, "stock")
		m.Server.Run(move(from.kubeconfig, to.kubeconfig)...)
		from.Gone("stock", &api.NacelleControlPlane{})
		from.Gone("stock", &clusterv1.Cluster{})
		to.Holds("stock", api.Available)
		from, to = to, from
	}
	m.connect("stock")
	m.deleteCluster("stock")

	t.Log("A Hosted one stays, and says why.")
	m.planes.Must(clusterManifest, "acme", "acme", "")
	m.planes.Set("acme", "type: Hosted, version: %s, hosted: {%s}", m.version, m.atNodePort())
	awaitProvisioned(m.planes, "acme")
	blocked := m.Server.Start(move(rig.Kubeconfig, "/root/far.kubeconfig")...)
	m.Eventually("clusterctl to be blocked", func() error { return rig.Contains(blocked.Output(), "Move blocked") })
	m.planes.Expect("acme", api.Paused, api.Paused, "would leave this control plane's pods, volumes and identity behind")
	blocked.Signal(syscall.SIGKILL) // it would go on trying for six minutes
	m.Must(rig.Printed(far.TryKubectl("get", "clusters,ncp", "--all-namespaces"), "No resources found"))
	m.planes.Merge("acme", &clusterv1.Cluster{}, "spec: {paused: false}")
	m.planes.Expect("acme", api.Paused, "NotPaused")
	m.connect("acme")
}

// TestClusterctlReadsTheRelease checks that clusterctl generates a valid provider and cluster from the release files.
func TestClusterctlReadsTheRelease(t *testing.T) {
	c := rig.Start(t, webhooksOnLoopback)
	installClusterAPI(c.API)
	release := strings.TrimSpace(c.Server.Run("env", "PATH="+rig.RepoPath(t, ".tools/bin")+":/usr/bin:/bin",
		rig.RepoPath(t, "deploy/clusterctl/release.sh"), "/root/repository", "example.test/nacelle:1"))
	c.Server.WriteFile("/root/clusterctl.yaml", fmt.Appendf(nil,
		"providers: [{name: nacelle, type: ControlPlaneProvider, url: %s/control-plane-components.yaml}]", release), 0o600)

	components := c.Server.Run(clusterctl(t, "generate", "provider", "--control-plane=nacelle",
		"--config=/root/clusterctl.yaml", "--target-namespace=elsewhere")...)
	c.Must(rig.Contains(components, "--allow-host=-=-",
		"system:serviceaccount:capi-kubeadm-bootstrap-system:capi-kubeadm-bootstrap-manager", "provider: control-plane-nacelle"))
	c.Apply(components)
	c.Kubectl("--namespace=elsewhere", "get", "deployment", "nacelle-operator")
	// clusterctl's substitution of variables must leave the CRDs' patterns and rules as they are.
	crds := rig.RepoPath(t, "deploy/charts/nacelle-operator/templates/crds")
	files, err := os.ReadDir(crds)
	c.Must(err)
	for _, file := range files {
		spec := func(args ...string) string {
			return c.Kubectl(append(args, "--filename="+crds+"/"+file.Name(), "--output=jsonpath={.spec.versions}")...)
		}
		want.Equal(t, spec("get") == spec("create", "--dry-run=client"), true)
	}
	c.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")

	variables := []string{
		"env", "CLUSTER_APIENDPOINT_HOST=192.0.2.10", "IMAGE_URL=http://images.test/node.raw",
		"IMAGE_CHECKSUM=http://images.test/node.sum",
	}
	generate := clusterctl(t, "generate", "cluster", "metal", "--from="+release+"/cluster-template-metal3.yaml",
		"--kubeconfig", rig.Kubeconfig, "--target-namespace=default", "--worker-machine-count=2",
		"--kubernetes-version="+upstream.Kubernetes(t).Release())
	template := c.Server.Run(append(variables, generate...)...)
	// Metal3's own kinds aren't here. TestMetal3Templates, in test/operator, checks those.
	var known []string
	for document := range strings.SplitSeq(template, "\n---\n") {
		if !strings.Contains(document, "\nkind: Metal3") {
			known = append(known, document)
		}
	}
	want.Equal(t, len(known), 4)
	c.Apply(strings.Join(known, "\n---\n"))
}
