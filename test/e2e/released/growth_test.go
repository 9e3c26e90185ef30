//go:build lab && long

package released

import (
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/reportfile"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// The lab has no CSI driver, so the test plays the resizer's part, on real claims and on file systems that really grow.
func TestReleasedTenantsGrow(t *testing.T) {
	r := buildRelease(t)
	h := startHosting(t, r)
	volumes := h.GrowableVolumes()

	t.Log("One `helm upgrade` takes a release of the first chart to the present one, and to a larger size.")
	acme := h.Tenant("acme")
	h.Helm(append([]string{
		"install", acme.Name, r.chart("nacelle"), "--namespace", acme.Namespace,
		"--set=storage.size=0.5Gi,storage.className=" + rig.GrowableClass + ",image=" + releasedImage,
	}, acme.AtNodePort()...)...)
	volumes.Add("data-acme-0", 512)
	acme.Connect()
	files := reportfile.Unpack(t, h.Server.Run(h.Binary, "report", "--kubeconfig", acme.KubeconfigPath, "-"))
	files.WantText(t, "server/status.json", releasedName)
	files.WantText(t, "server/metrics.txt", "apiserver_request_total")
	files.WantText(t, "server/heap.pprof", "inuse_space")
	files.WantText(t, "missing.txt", "server/log.txt", "the server's version doesn't keep this")
	acme.Helm("--set=storage.size=1Gi", "--wait")
	acme.AwaitQuota(0, 128, "allowVolumeExpansion")
	h.Helm("uninstall", acme.Name, "--namespace", acme.Namespace)

	t.Log("The operator grows the volume of a pod that still runs the release. The quota follows in a new pod.")
	installOperator := func(chart, image string) {
		t.Helper()
		h.Helm("upgrade", "--install", "operator", chart, "--namespace=nacelle-system", "--create-namespace", "--reuse-values",
			"--wait", "--timeout=170s", "--set=probeInterval=3s,image="+image)
	}
	installOperator(r.chart("nacelle-operator"), releasedImage)
	view, hosted := planes.In(t, h.Config, rig.TenantNamespace), h.Tenant("ncp-hosted")
	view.Set("hosted", "type: Hosted, version: %s, hosted: {storage: {size: 0.5Gi, className: %s}}", r.kubernetes, rig.GrowableClass)
	volumes.Add("data-ncp-hosted-0", 512)
	view.Holds("hosted", api.Available)
	installOperator(rig.RepoPath(t, "deploy/charts/nacelle-operator"), rig.TenantImage)
	pod := hosted.Pod(0).UID
	view.Merge("hosted", &api.NacelleControlPlane{}, `spec: {hosted: {storage: {size: 1Gi}}}`)
	view.Expect("hosted", api.Configured, api.ReasonStorageNotGrown, "allowVolumeExpansion")
	view.Holds("hosted", api.Available)
	volumes.AllowExpansion()
	volumes.Grow("data-ncp-hosted-0", 1024)
	view.Expect("hosted", api.Configured, api.ReasonGrowingStorage, "replace them with spec.rollout.after")
	want.Equal(t, hosted.Pod(0).UID, pod)
	view.Merge("hosted", &api.NacelleControlPlane{}, `spec: {rollout: {after: "2000-01-01T00:00:00Z"}}`)
	view.Holds("hosted", api.Configured)
	hosted.AwaitQuota(0, 256)

	t.Log("From then on it grows without a new pod.")
	pod = hosted.Pod(0).UID
	view.Merge("hosted", &api.NacelleControlPlane{}, `spec: {hosted: {storage: {size: 2Gi}}}`)
	volumes.Grow("data-ncp-hosted-0", 2048)
	view.Holds("hosted", api.Configured)
	hosted.AwaitQuota(0, 512)
	want.Equal(t, hosted.Pod(0).UID, pod)

	t.Log("A Helm release that is installed again on its smaller volume grows it.")
	acme.Helm(append(acme.AtNodePort(), "--set=storage.size=1Gi,storage.className="+rig.GrowableClass)...)
	volumes.Grow("data-acme-0", 1024)
	acme.AwaitQuota(0, 256)

	t.Log("With its limits set as the guide says, it keeps its quota under the released image.")
	acme.Helm("--set=storage.quota=256Mi,backups.space=256Mi", "--wait")
	acme.Helm("--set=image="+releasedImage, "--wait")
	acme.AwaitQuota(0, 256, releasedName)
}
