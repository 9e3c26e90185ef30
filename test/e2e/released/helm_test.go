//go:build lab && long

package released

import (
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestAReleasedTenantAndItsWorkerUpgrade(t *testing.T) {
	r := buildRelease(t)
	h := startHosting(t, r)
	acme := h.Tenant("acme")
	h.Helm(append([]string{
		"install", acme.Name, r.chart("nacelle"), "--namespace", acme.Namespace, "--wait", "--timeout=170s",
		"--set=image=" + releasedImage,
	}, acme.AtNodePort()...)...)
	acme.Connect()
	worker := h.Machine("worker")
	worker.Run("ln", "-sf", r.nacelle, "/usr/bin/nacelle")
	acme.JoinWorker(worker)
	worker.Run("cmp", "/usr/local/bin/nacelle", r.nacelle)
	kept := fill(acme.API)
	kept.checkKept(r.kubernetes)
	acme.RunPods(rig.WebPod("web", ""))
	acme.Expose("web")
	container := acme.ContainerID("web")
	// checkWorker returns the tenant's status.
	checkWorker := func(newPod, kubelet string) (status string) {
		t.Helper()
		acme.AwaitLogsAndExec("web")
		acme.RunPods(rig.WebPod(newPod, ""))
		acme.AwaitFetch(newPod, "http://web.default.svc.cluster.local", "web")
		acme.Eventually("the kubelet to be "+kubelet, func() error {
			return rig.Contains(acme.Node(worker.NodeName).Status.NodeInfo.KubeletVersion, kubelet)
		})
		want.Equal(t, acme.ContainerID("web"), container)
		acme.Eventually("a healthy status", func() error {
			result := acme.Nacelle(0, "server", "status")
			status = result.Stdout
			return rig.Printed(result, "connected")
		})
		return status
	}
	checkWorker("released", r.kubernetes)

	t.Log("The chart and the image are upgraded, with the release's values. The worker stays at the release.")
	present := upstream.Kubernetes(t).Version
	acme.Helm("--wait")
	want.Equal(t, acme.Pod(0).Spec.Containers[0].Image, rig.TenantImage)
	kept.checkKept(present)
	acme.Must(rig.Contains(checkWorker("mixed", r.kubernetes), releasedName))
	acme.Must(rig.Printed(acme.Nacelle(0, "server", "snapshot", "list"), "upgrade-"))

	t.Log("The release's own `nacelle upgrade` fetches the new binary.")
	acme.Must(rig.Printed(worker.Try("nacelle", "upgrade"), "This node now runs"))
	worker.Run("cmp", "/usr/local/bin/nacelle", h.Binary)
	want.Equal(t, strings.Contains(checkWorker("upgraded", present), releasedName), false)
	kept.checkKept(present)
}
