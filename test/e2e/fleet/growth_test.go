//go:build lab && long

package fleet

import (
	"crypto/rand"
	"fmt"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/test/reportfile"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// The lab has no CSI driver, so these tests play the resizer's part, on real claims and on file systems that really grow.

func growthContainers(h *rig.Hosting) string {
	return h.InTenants("get", "pods", "--output=jsonpath={.items[*].status.containerStatuses[*].containerID}")
}

// growthWrite creates a ConfigMap of almost 1 MiB.
func growthWrite(tenant *rig.Tenant) error {
	data := make([]byte, 1000<<10)
	_, _ = rand.Read(data) // it never fails
	_, err := tenant.Client.CoreV1().ConfigMaps("default").Create(tenant.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, BinaryData: map[string][]byte{"data": data},
	}, metav1.CreateOptions{})
	return err
}

func TestGrowthOfAFullTenantByHelm(t *testing.T) {
	h := rig.StartHosting(t, 0)
	volumes, acme := h.GrowableVolumes(), h.Tenant("acme")
	const claim = "data-acme-0"
	acme.Helm(append(acme.AtNodePort(), "--set=storage.size=320Mi,storage.className="+rig.GrowableClass)...)
	volumes.Add(claim, 320)
	acme.Connect()
	acme.AwaitQuota(0, 80)
	containers := growthContainers(h)

	t.Log("The class refuses. The tenant keeps running, and setting the size back ends the warning.")
	acme.Helm("--set=storage.size=10Gi")
	acme.AwaitQuota(0, 80, `claim data-acme-0 can't grow from 320Mi to 10Gi: StorageClass "growable" doesn't have allowVolumeExpansion`)
	acme.Helm("--set=storage.size=320Mi")
	h.Eventually("the warning to go", func() error {
		if status := acme.AwaitQuota(0, 80); strings.Contains(status, "grow") {
			return fmt.Errorf("the status is: %s", status)
		}
		return nil
	})

	t.Log("The tenant fills up.")
	var refusal error
	for written := 0; refusal == nil && written < 200; written++ {
		refusal = growthWrite(acme)
	}
	want.Error(t, refusal, "database space exceeded")

	t.Log("The quota waits for the file system, whatever the claim says.")
	volumes.AllowExpansion()
	acme.Helm("--set=storage.size=1Gi")
	volumes.AwaitRequest(claim, "1Gi")
	awaitFull := func(wants ...string) {
		t.Helper()
		h.Eventually(fmt.Sprint("the status to say ", wants), func() error {
			return rig.Contains(acme.Nacelle(0, "server", "status").Stdout, append(wants, "MiB of 80 MiB\n")...)
		})
	}
	volumes.Report(claim, corev1.PersistentVolumeClaimFileSystemResizePending, "")
	awaitFull("the driver needs pod acme-0 to be restarted")
	volumes.Finish(claim, "1Gi")
	awaitFull("has grown to 1024 MiB, but its file system has only 320 MiB")
	want.Error(t, growthWrite(acme), "database space exceeded")
	volumes.GrowFileSystem(claim, 1024)
	acme.AwaitQuota(0, 256)
	for range 30 {
		want.NoError(t, growthWrite(acme))
	}
	want.Equal(t, growthContainers(h), containers)

	t.Log("A smaller size is refused. After a rollback and in a new pod, the quota stays.")
	h.Must(rig.Refused(h.TryHelm("upgrade", "acme", rig.RepoPath(t, "deploy/charts/nacelle"), "--namespace", acme.Namespace,
		"--reuse-values", "--set=storage.size=512Mi"), "storage.size is 512Mi, but the volumes have 1Gi and can't shrink"))
	h.Helm("rollback", "acme", "1", "--namespace", acme.Namespace)
	h.InTenants("delete", "pod", "acme-0")
	acme.AwaitQuota(0, 256, "The volumes have grown to 1Gi and can't shrink")

	t.Log("An explicit quota stays.")
	acme.Helm("--set=storage.size=2Gi,storage.quota=200Mi", "--wait")
	volumes.Grow(claim, 2048)
	volumes.Await(claim, "to be in use", func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Annotations["nacelle.io/storage-size-in-use"] == "2Gi"
	})
	h.InTenants("delete", "pod", "acme-0") // a server has followed its volume before it gets ready
	acme.AwaitQuota(0, 200)
}

func TestGrowthOfThreeReplicas(t *testing.T) {
	h := rig.StartHosting(t, 0)
	volumes, acme := h.GrowableVolumes(), h.Tenant("acme")
	claim := func(ordinal int) string { return "data-" + acme.PodName(ordinal) }
	volumes.AllowExpansion()
	acme.Helm(append(acme.AtNodePort(), "--set=replicas=3,storage.size=400Mi,storage.className="+rig.GrowableClass)...)
	for ordinal := range 3 {
		volumes.Add(claim(ordinal), 400)
	}
	acme.Connect()
	acme.AwaitQuota(2, 100)
	acme.Kubectl("create", "configmap", "kept", "--from-literal=key=value")
	containers := growthContainers(h)

	t.Log("No quota rises while one volume is small.")
	acme.Helm("--set=storage.size=800Mi")
	volumes.Grow(claim(0), 800)
	volumes.Grow(claim(1), 800)
	acme.AwaitQuota(0, 100, "claim data-acme-2 is growing from 400Mi to 800Mi")
	volumes.Grow(claim(2), 800)
	for ordinal := range 3 {
		acme.AwaitQuota(ordinal, 200)
	}
	want.Equal(t, growthContainers(h), containers)

	t.Log("A replica that loses its volume gets one of the first size, and joins only when that has grown.")
	h.InTenants("delete", "pvc", claim(2), "--wait=false")
	h.InTenants("delete", "pod", acme.PodName(2))
	volumes.Add(claim(2), 400)
	h.Eventually("the replica to wait", func() error {
		return rig.Contains(acme.Monitor(2, "/readyz").Stdout, "waiting for the volume to grow", "from 400Mi to 800Mi")
	})
	h.Must(rig.Contains(acme.Nacelle(0, "server", "status").Stdout, "MiB of 200 MiB\n"))

	t.Log("A report on that replica has profiles, although its API has not started.")
	files := reportfile.Unpack(t, acme.Nacelle(2, "server", "report", "-").Stdout)
	files.WantText(t, "server/readiness.txt", "not ready: waiting for the volume to grow")
	files.WantText(t, "server/goroutines.txt", "server.awaitVolume")
	files.WantText(t, "sidecar/log.txt", "claim data-acme-2 is growing")
	files.WantText(t, "missing.txt", "server/status.json: the API server has not started")

	volumes.Grow(claim(2), 800)
	acme.AwaitQuota(2, 200)
	h.Must(rig.Printed(acme.Nacelle(2, "server", "kubectl", "get", "configmap", "kept")))

	t.Log("Claims that a scale-down left behind catch up when their replicas return.")
	acme.AwaitQuota(0, 200)
	acme.Helm("--set=replicas=1")
	h.InTenants("wait", "--for=delete", "pod", acme.PodName(1), acme.PodName(2), "--timeout=170s")
	acme.Helm("--set=storage.size=1200Mi")
	volumes.Grow(claim(0), 1200)
	acme.AwaitQuota(0, 300)
	acme.Helm("--set=replicas=3")
	for ordinal := 1; ordinal < 3; ordinal++ {
		volumes.Grow(claim(ordinal), 1200)
	}
	for ordinal := range 3 {
		acme.AwaitQuota(ordinal, 300)
		h.Must(rig.Printed(acme.Nacelle(ordinal, "server", "kubectl", "get", "configmap", "kept")))
	}
}

func TestReportOfAPodAndOfAWorker(t *testing.T) {
	const s3Key, flagSecret, podSecret = "planted-s3-secret-key", "planted-in-a-flag", "planted-in-a-pod"
	h := rig.StartHosting(t, 1)
	acme := h.Tenant("acme")
	h.InTenants("create", "secret", "generic", "s3", "--from-literal=AWS_ACCESS_KEY_ID=planted-s3-key-id",
		"--from-literal=AWS_SECRET_ACCESS_KEY="+s3Key)
	acme.Helm(append(acme.AtNodePort(), "--set=cluster.verbosity=5,join.publish=true,backups.s3.credentialsSecret=s3",
		"--set=extraArgs.apiserver={api-audiences="+flagSecret+"\\,https://kubernetes.default.svc.cluster.local}", "--wait")...)
	acme.Connect()
	h.Eventually("a join token", func() error { return rig.Contains(acme.Secret("join", "token"), ".") })
	secrets := []string{s3Key, "planted-s3-key-id", flagSecret, "PRIVATE KEY", "AGE-SECRET-KEY", acme.Secret("join", "token")[7:]}

	t.Log("After a crash, either container has everything.")
	h.Must(rig.Printed(acme.Signal(0, "server", syscall.SIGKILL)))
	h.Eventually("the server to restart", func() error {
		if status := acme.Container(0, "server"); status.RestartCount == 0 || !status.Ready {
			return fmt.Errorf("it is %+v", status)
		}
		return nil
	})
	for _, container := range []string{"server", "sidecar"} {
		files := reportfile.Unpack(t, acme.Nacelle(0, container, "report", "-").Stdout)
		want.Equal(t, files["missing.txt"], "")
		files.WantText(t, "server/status.json", `"members"`)
		files.WantText(t, "server/settings.txt", "--verbosity=5", "--apiserver-arg=api-audiences=WITHHELD", "AWS_ACCESS_KEY_ID=WITHHELD")
		files.WantText(t, "server/last-exit.txt", "The run before", "it was killed")
		files.WantText(t, "sidecar/log.txt", "Starting the sidecar")
		files.WantNone(t, secrets...)
	}
	h.Must(rig.Refused(acme.Nacelle(0, "server", "report"), "Name a new file, or write to the standard output"))

	t.Log("The tenant's admin gets nothing of the sidecar or the machine.")
	files := reportfile.Unpack(t, h.Server.Run(h.Binary, "report", "--kubeconfig", acme.KubeconfigPath, "-"))
	want.Equal(t, strings.Join(files.Names(), " "), "command.txt missing.txt server/cpu.pprof server/goroutines.txt server/heap.pprof "+
		"server/last-exit.txt server/log.txt server/metrics.txt server/readiness.txt server/settings.txt server/status.json")
	files.WantNone(t, append(secrets, "Starting the sidecar")...)

	t.Log("A worker's report has the agent's journal, without what a verbose kubelet logs of pods.")
	verbose := h.Join(h.Machine("verbose"), "--verbosity=5", "--kubelet-arg=provider-id=test://"+flagSecret, "--kubelet-arg=max-pods=50")
	pod := rig.WebPod("web", verbose.NodeName)
	pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "PLAIN", Value: podSecret})
	h.RunPods(pod)
	h.Must(rig.Contains(verbose.Run("journalctl", "--unit=nacelle-agent"), flagSecret, "SyncLoop"))
	files = reportfile.Unpack(t, verbose.Run("nacelle", "report", "-"))
	want.Equal(t, strings.Join(files.Names(), " "),
		"command.txt machine.txt missing.txt worker/journal.txt worker/settings.txt worker/status.txt worker/version.txt")
	files.WantText(t, "worker/version.txt", "Kubernetes v1.")
	files.WantText(t, "worker/status.txt", "The agent is ready", "ActiveState=active")
	files.WantText(t, "worker/settings.txt", "--kubelet-arg=max-pods=50", "--kubelet-arg=provider-id=WITHHELD")
	files.WantText(t, "worker/journal.txt", "Starting the agent")
	files.WantNone(t, flagSecret, podSecret, "SyncLoop", "PRIVATE KEY")

	verbose.Run("systemctl", "stop", "nacelle-agent")
	files = reportfile.Unpack(t, verbose.Run("nacelle", "report", "-"))
	files.WantText(t, "worker/status.txt", "The agent is not ready", "ActiveState=inactive")
}
