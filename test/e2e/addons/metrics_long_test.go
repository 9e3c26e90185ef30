//go:build lab && long

package addons

import (
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// metricsBusyDeployment uses all the CPU that its limit allows, which is ten times its autoscaler's target.
const metricsBusyDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: busy}
spec:
  selector: {matchLabels: {app: busy}}
  template:
    metadata: {labels: {app: busy}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - {name: busy, image: "` + rig.BusyboxImage + `", command: [sh, -c, "while :; do :; done"],
         resources: {requests: {cpu: 5m}, limits: {cpu: 50m}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: busy}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: busy}
  maxReplicas: 2
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 100}}}]
`

func metricsPods(c *rig.Cluster) string {
	c.T.Helper()
	return c.Kubectl("-n", "kube-system", "get", "pods", "-l", "app.kubernetes.io/name=nacelle-metrics-server", "-o", "name")
}

// awaitOtherMetricsPods waits until the pods that metricsPods once returned have been replaced.
func awaitOtherMetricsPods(c *rig.Cluster, old string) {
	c.T.Helper()
	c.Eventually("metrics-server's pod to be replaced", func() error {
		if now := metricsPods(c); now == "" || strings.Contains(now, old) {
			return fmt.Errorf("its pods are %q", now)
		}
		return nil
	})
}

func TestMetricsOnBothKindsOfNodeThroughACARotation(t *testing.T) {
	c := startWithMetrics(t, "--dns=false", "--agent-image", rig.AgentImage)
	c.Images = append(c.Images, c.BuildAgentImage())
	nat := c.Lab.NAT("nat")
	nat.AllowOnly(c.APIPort())
	c.JoinKubeadm(c.Machine("stock", lab.Behind(nat)))
	c.Join(c.Machine("ours", lab.Behind(nat)))
	awaitMetrics(c, "nodes", "ours", "stock")
	c.Must(rig.Printed(c.Server.Try(c.Binary, "upgrade", "check")))

	old := metricsPods(c)
	c.Nacelle("rotate", "ca", "--overlap", "0", "--wait=false")
	c.Eventually("the rotation to end", func() error {
		if status := c.Server.Try(c.Binary, "status"); status.ExitCode != 0 || strings.Contains(status.Stdout, "Rotating") {
			return fmt.Errorf("%s", status)
		}
		return nil
	})
	c.Connect()
	awaitOtherMetricsPods(c, old)

	// These pods are newer than the rotation, so their metrics can't be left from before it.
	c.RunPods(rig.WebPod("on-ours", "ours"), rig.WebPod("on-stock", "stock"))
	c.Apply(metricsBusyDeployment)
	awaitMetrics(c, "pods", "on-ours", "on-stock")
	c.Eventually("the autoscaler to add a pod", func() error {
		return rig.Printed(c.TryKubectl("get", "deployment", "busy", "-o", "jsonpath=ready={.status.readyReplicas}"), "ready=2")
	})
	awaitMetricsStatus(c, "ok")
}

func TestMetricsAreNotTakenFromAnUnverifiedKubelet(t *testing.T) {
	c := startWithMetrics(t, "--dns=false")
	c.Join(c.Machine("good"))
	bad := c.Machine("bad")
	own := authority.New(t, "bad", nil, func(cert *x509.Certificate) {
		authority.NotCA(cert)
		cert.DNSNames, cert.IPAddresses = []string{"bad"}, []net.IP{bad.IP.AsSlice()}
	})
	bad.WriteFile("/etc/own.pem", []byte(own.CertPEM+own.KeyPEM), 0o600)
	bad.WriteFile("/etc/nacelle/kubelet.conf.d/own.conf", []byte(`apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
serverTLSBootstrap: false
tlsCertFile: /etc/own.pem
tlsPrivateKeyFile: /etc/own.pem
`), 0o644)
	// The join may wait for a certificate from the cluster, which this kubelet never asks for.
	bad.Start("sh", "-c", c.Nacelle("token", "create"))
	c.AwaitReady("bad")

	awaitMetrics(c, "nodes", "good")
	awaitMetricsStatus(c, "ok; it has no metrics of bad; run `kubectl -n kube-system logs deployment/nacelle-metrics-server`")
	c.Must(rig.Contains(c.Kubectl("-n", "kube-system", "logs", "deployment/nacelle-metrics-server"), "signed by unknown authority"))
}

// The kubelet on the server's machine has a certificate for its name only.
func TestMetricsOfAWorkerOnTheServersMachine(t *testing.T) {
	c := rig.New(t)
	c.Images = append(c.Images, images.MetricsServer(t))
	shared := c.Machine("shared")
	c.Must(rig.Printed(shared.Shell("grep -v " + rig.EndpointName + " /etc/hosts >/tmp/hosts; cat /tmp/hosts >/etc/hosts")))
	shared.AddHostsEntry(rig.EndpointName, shared.IP)
	c.Server, c.Host, c.EndpointIP = shared.Host, shared.Host, shared.IP
	c.StartServer("--dns=false", "--metrics-server")
	c.Join(shared)
	if !shared.Exists("/var/lib/nacelle-agent/pki/kubelet-server-name.pem") {
		t.Fatal("the kubelet has an ordinary certificate")
	}
	awaitMetrics(c, "nodes", "shared")
	c.Join(c.Machine("other"))
	awaitMetrics(c, "nodes", "shared", "other")
}

func TestMetricsAPIIsRegisteredOnlyWhileItAnswers(t *testing.T) {
	c := startWithMetrics(t, "--dns=false")
	m := c.Join(c.Machine("worker"))
	awaitMetrics(c, "nodes", "worker")

	t.Log("Deleting the Secret replaces the certificate")
	old := metricsPods(c)
	c.Kubectl("-n", "kube-system", "delete", "secret", "nacelle-metrics-server")
	awaitOtherMetricsPods(c, old)
	awaitMetrics(c, "nodes", "worker")

	t.Log("The server restarts")
	old = metricsPods(c)
	c.StopServer()
	c.StartServer("--dns=false", "--metrics-server")
	awaitMetrics(c, "nodes", "worker")
	want.Equal(t, metricsPods(c), old)

	t.Log("The only node is lost")
	c.Kubectl("create", "namespace", "brief")
	m.PowerOff()
	c.Kubectl("delete", "namespace", "brief", "--wait=false")
	awaitMetricsGone(c, metricsAPIService, "namespace/brief")
	c.Kubectl("api-resources")
	m.Boot()
	awaitMetrics(c, "nodes", "worker")
	awaitMetricsStatus(c, "ok")
}

func TestMetricsWithThreeReplicas(t *testing.T) {
	image := images.MetricsServer(t)
	h := rig.StartHosting(t, 3)
	h.Images = append(h.Images, image)
	tenant := h.Tenant("ha")
	tenant.Helm(append(tenant.AtNodePort(), "--set", "replicas=3,cluster.dns=false,cluster.metricsServer=true", "--wait")...)
	tenant.Connect()
	tenant.JoinWorker(h.Machine("worker", lab.Behind(h.Lab.NAT("nat"))))
	// Only one replica has the worker's tunnel.
	awaitEveryReplica := func() {
		for ordinal := range 3 {
			tenant.Eventually(fmt.Sprint("replica ", ordinal, " to get metrics"), func() error {
				return rig.Printed(tenant.Nacelle(ordinal, "server", "kubectl", "top", "nodes"), "worker")
			})
		}
	}
	awaitEveryReplica()

	leader := tenant.Kubectl("-n", "kube-system", "get", "lease", "nacelle-controllers", "-o", "jsonpath={.spec.holderIdentity}")
	h.InTenants("delete", "pod", tenant.PodName(int(leader[len(leader)-1]-'0')))
	tenant.Eventually("the APIService to be deleted", func() error { return rig.Printed(tenant.TryKubectl("delete", metricsAPIService)) })
	tenant.Eventually("the next leader to create it", func() error { return rig.Printed(tenant.TryKubectl("get", metricsAPIService)) })
	awaitEveryReplica()
}

func TestMetricsServerFromUpstreamsManifestsTakesOver(t *testing.T) {
	c := startWithMetrics(t, "--dns=false")
	c.Join(c.Machine("worker"))
	awaitMetrics(c, "nodes", "worker")
	manifests := c.CopyMetricsServerManifests()

	// With the APIService alone, Nacelle has no earlier sign of the user's installation.
	c.Kubectl("apply", "-f", "/tmp/manifests/base/apiservice.yaml")
	awaitMetricsGone(c, "deployment/nacelle-metrics-server")
	c.Kubectl("apply", "-k", manifests)
	awaitMetrics(c, "nodes", "worker")
	awaitMetricsStatus(c, "ok; your own installation is used (APIService v1beta1.metrics.k8s.io)")
	c.Kubectl("diff", "-k", manifests)

	c.Kubectl("delete", "-k", manifests)
	awaitMetricsStatus(c, "ok")
	awaitMetrics(c, "nodes", "worker")

	// Here the Deployment comes first, and Nacelle removes its APIService while kubectl is about to apply the user's.
	c.Kubectl("apply", "-k", manifests)
	awaitMetricsStatus(c, "ok; your own installation is used (APIService v1beta1.metrics.k8s.io)")
}
