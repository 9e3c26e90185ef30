//go:build lab && long

package moves

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/stock"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// A binary serves this many minor versions before its own, and a kubelet may be this many behind the API.
const servedMinors, kubeletSkew = 3, 3

// TestImportAnOlderClusterAndRaiseIt follows the guide on a real cluster of stock.OlderVersion, and then raises the served
// version as far as the binary and the kubelets allow. A binary that is too new must refuse the import.
func TestImportAnOlderClusterAndRaiseIt(t *testing.T) {
	older, embedded := utilversion.MustParse(stock.OlderVersion).Minor(), utilversion.MustParse(upstream.Kubernetes(t).Version).Minor()
	c := startOlderCluster(t)
	if older+servedMinors < embedded {
		c.Must(rig.Refused(c.stopAndImport(), "written by Kubernetes v"+stock.OlderVersion,
			"Upgrade the cluster to "+upstream.Kubernetes(t).Minor(-servedMinors)+" with kubeadm first"))
		want.Equal(t, c.master.Exists("/root/cluster.tar.gz"), false)
		return
	}
	c.Kubectl("drain", c.master.NodeName, "--ignore-daemonsets")
	c.Kubectl("apply", "-f", rig.RepoPath(t, "test/e2e/moves/testdata/objects.yaml"))
	c.Kubectl("wait", "--for=condition=Established", "crd/widgets.example.test")
	c.Apply("{apiVersion: example.test/v1, kind: Widget, metadata: {name: kept}, size: large}")
	c.RunPods(rig.WebPod("web", ""))
	c.Expose("web")
	c.Kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns", "--timeout=170s")
	c.checkServes(older, "before")
	containers, objects := c.workerContainers(), c.objects()
	for _, dropped := range []string{"bootstrap", "certificate-rotation"} {
		delete(objects, "ClusterRoleBinding//kubeadm:node-autoapprove-"+dropped)
	}

	imported := c.stopAndImport()
	c.Must(rig.Printed(imported, fmt.Sprintf("will keep serving Kubernetes 1.%d, until", older)))
	want.Equal(t, strings.Contains(imported.Stderr, "Warning"), false)
	c.Server.WriteFile("/root/cluster.tar.gz", c.master.ReadFile("/root/cluster.tar.gz"), 0o600)
	c.Nacelle("snapshot", "verify", "/root/cluster.tar.gz")
	c.Nacelle("snapshot", "restore", "/root/cluster.tar.gz")
	c.StartServer("--agent-image", rig.AgentImage)
	c.checkServes(older, "imported")
	c.checkKept(objects, containers)

	t.Log("The master becomes a worker, by the older kubeadm.")
	c.master.Run("kubeadm", "reset", "--force")
	c.Kubectl("delete", "node", c.master.NodeName)
	c.join(c.master, c.Nacelle("token", "create", "--print", "kubeadm"))
	c.Eventually("the master's static pods to go", func() error {
		return rig.Printed(c.TryKubectl("--namespace=kube-system", "get", "pods", "--selector=tier=control-plane"), "No resources found")
	})
	c.checkNewPod("joined", c.master.NodeName)
	c.AwaitStatus(fmt.Sprintf("serving 1.%d: healthy", older))

	for minor := older + 1; minor <= min(embedded, older+kubeletSkew); minor++ {
		t.Logf("The served version rises to 1.%d.", minor)
		containers, objects = c.workerContainers(), c.objects()
		c.StopServer()
		c.StartServer("--agent-image", rig.AgentImage, "--kubernetes-version", fmt.Sprint("1.", minor))
		c.checkServes(minor, fmt.Sprint("at-", minor))
		c.checkNewPod(fmt.Sprint("joined-at-", minor), c.master.NodeName)
		c.checkKept(objects, containers)
		c.AwaitStatus(": healthy", c.master.NodeName, c.worker.NodeName)
	}
}

// checkServes checks the served version and the stored values, and calls checkNewPod for the worker.
func (c *olderCluster) checkServes(minor uint, newPod string) {
	c.T.Helper()
	served, err := c.Client.ServerVersion()
	c.Must(err)
	want.Equal(c.T, served.EmulationMinor, fmt.Sprint(minor))
	want.Equal(c.T, c.Kubectl("get", "secret", "kept", "--output=go-template={{.data.key | base64decode}}"), "value")
	want.Equal(c.T, c.Kubectl("get", "widget", "kept", "--output=jsonpath={.size}"), "large")
	c.AwaitLogsAndExec("web")
	c.checkNewPod(newPod, c.worker.NodeName)
}

// checkNewPod has a pod scheduled to the node, and checks that it and the first pod reach each other's Service by name. The name
// is new, so kube-proxy and CoreDNS must both be following the API.
func (c *olderCluster) checkNewPod(name, node string) {
	c.T.Helper()
	pod := rig.WebPod(name, "")
	pod.Spec.NodeSelector = map[string]string{"kubernetes.io/hostname": node}
	c.RunPods(pod)
	c.Expose(name)
	c.AwaitLogsAndExec(name)
	c.AwaitFetch(name, "http://web.default.svc.cluster.local", "web")
	c.AwaitFetch("web", "http://"+name+".default.svc.cluster.local", name)
}

// objects reads every object in the cluster, and returns the UIDs of those that last, by KIND/NAMESPACE/NAME.
func (c *olderCluster) objects() map[string]string {
	c.T.Helper()
	resources := strings.Fields(c.Kubectl("api-resources", "--verbs=list", "--output=name"))
	resources = slices.DeleteFunc(resources, func(name string) bool { return name == "componentstatuses" }) // they aren't stored
	uids := map[string]string{}
	for line := range strings.FieldsSeq(c.Kubectl("get", strings.Join(resources, ","), "--all-namespaces",
		"--output=jsonpath={range .items[*]}{.kind}/{.metadata.namespace}/{.metadata.name}={.metadata.uid} {end}")) {
		name, uid, _ := strings.Cut(line, "=")
		if kind, _, _ := strings.Cut(name, "/"); kind != "Event" && kind != "Lease" {
			uids[name] = uid
		}
	}
	want.Equal(c.T, uids["Widget/default/kept"] != "", true)
	return uids
}

// workerContainers returns the ID of each container that runs on the worker.
func (c *olderCluster) workerContainers() []string {
	c.T.Helper()
	var running []string
	for line := range strings.Lines(c.worker.Run("ctr", "--namespace", "k8s.io", "tasks", "list")) {
		if fields := strings.Fields(line); fields[2] == "RUNNING" {
			running = append(running, fields[0])
		}
	}
	want.Equal(c.T, len(running) > 0, true)
	return running
}

// checkKept requires that the objects still exist, and that the containers still run.
func (c *olderCluster) checkKept(objects map[string]string, containers []string) {
	c.T.Helper()
	now, running := c.objects(), c.workerContainers()
	lost := maps.Clone(objects)
	maps.DeleteFunc(lost, func(name, uid string) bool { return now[name] == uid })
	want.Equal(c.T, lost, map[string]string{})
	want.Equal(c.T, slices.DeleteFunc(containers, func(id string) bool { return slices.Contains(running, id) }), []string{})
	c.T.Logf("%d objects and %d containers were kept", len(objects), len(containers))
}
