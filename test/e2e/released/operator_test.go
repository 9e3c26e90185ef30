//go:build lab && long

package released

import (
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAReleasedOperatorAndItsTenantUpgrade(t *testing.T) {
	r := buildRelease(t)
	h := startHosting(t, r)
	installOperator := func(chart, image string) {
		t.Helper()
		h.Helm("upgrade", "--install", "operator", chart, "--namespace=nacelle-system", "--create-namespace", "--reuse-values",
			"--wait", "--timeout=170s", "--set=probeInterval=3s,image="+image)
		h.Eventually("only that operator to run", func() error {
			return rig.Printed(h.TryKubectl("--namespace=nacelle-system", "get", "pods",
				"--output=jsonpath=<{.items[*].spec.containers[0].image}>"), "<"+image+">")
		})
	}
	installOperator(r.chart("nacelle-operator"), releasedImage)
	view, acme := planes.In(t, h.Config, rig.TenantNamespace), h.Tenant("ncp-acme")
	const manifest = "type: Hosted, version: %s, hosted: {service: {type: NodePort}, endpoint: %s}"
	view.Set("acme", manifest, r.kubernetes, h.Worker.IP)
	view.Holds("acme", api.Available)
	usePublishedKubeconfig := func() {
		h.Server.WriteFile(acme.KubeconfigPath, view.Secret("acme-kubeconfig").Data["value"], 0o600)
		h.Eventually("the published kubeconfig to work", func() error {
			return rig.Printed(acme.TryKubectl("get", "serviceaccount", "default", "--request-timeout=5s"))
		})
	}
	usePublishedKubeconfig()
	kept := fill(acme.API)
	pods := func() string {
		return h.InTenants("get", "statefulset/"+acme.Name, "pod/"+acme.PodName(0),
			"--output=jsonpath={range .items[*]}{.metadata.uid}{.spec.template}{.status.containerStatuses[*].containerID}{end}")
	}
	before := pods()

	t.Log("A new operator leaves the tenant's pod alone.")
	installOperator(rig.RepoPath(t, "deploy/charts/nacelle-operator"), rig.TenantImage)
	// This changes nothing yet. It makes a new generation, whose status only the new operator can have written.
	view.Merge("acme", &api.NacelleControlPlane{}, `spec: {rollout: {after: "2999-01-01T00:00:00Z"}}`)
	view.Holds("acme", api.Configured)
	view.Expect("acme", api.RollingOut, "NotRollingOut")
	want.Equal(t, view.Holds("acme", api.Available).Status.Version, r.kubernetes)
	kept.checkKept(r.kubernetes)
	want.Equal(t, pods(), before)

	t.Log("A rollout brings the new image, although spec.version is still the release's.")
	present := upstream.Kubernetes(t).Release()
	awaitPresent := func(name string) {
		t.Helper()
		view.Await("the status to say "+present, func() error {
			return rig.Contains(view.Holds(name, api.Available).Status.Version, present)
		})
		view.Expect(name, api.RollingOut, "NotRollingOut")
		status := view.Holds(name, api.Configured).Status
		want.Equal(t, status.Versions, []api.VersionCount{{Version: present, Replicas: 1}})
		want.Equal(t, h.Tenant("ncp-" + name).Pod(0).Spec.Containers[0].Image, rig.TenantImage)
	}
	view.Merge("acme", &api.NacelleControlPlane{}, `spec: {rollout: {after: "2000-01-01T00:00:00Z"}}`)
	awaitPresent("acme")
	kept.checkKept(present)
	usePublishedKubeconfig()

	t.Log("Naming the version that runs replaces no pod.")
	before = pods()
	view.Merge("acme", &api.NacelleControlPlane{}, "spec: {version: "+present+"}")
	awaitPresent("acme")
	want.Equal(t, pods(), before)

	t.Log("The release's manifest still makes a new tenant.")
	h.AddVolume()
	view.Set("later", manifest, r.kubernetes, h.Worker.IP)
	awaitPresent("later")
}
