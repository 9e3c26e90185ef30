//go:build lab

package operator

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

const (
	operatorImage = "lab.test/nacelle-operator:test"
	// renamedImage is another name for rig.TenantImage.
	renamedImage = "lab.test/nacelle:renamed"
	// Cluster API's managers run beside the server.
	webhooksOnLoopback = "--dial-directly=127.0.0.1"
)

// management is a management cluster with one worker, on which the operator's chart is installed.
type management struct {
	*rig.Hosting
	planes  *planes.View
	version string
}

func newManagement(c *rig.Cluster) *management {
	return &management{
		Hosting: &rig.Hosting{Cluster: c},
		planes:  planes.In(c.T, c.Config, rig.TenantNamespace),
		version: upstream.Kubernetes(c.T).Release(),
	}
}

func startManagement(t *testing.T, volumes int) *management {
	t.Helper()
	c := rig.New(t)
	c.StartServer("--agent-image", rig.TenantImage, "--san", c.Server.IP.String(), webhooksOnLoopback)
	tenant := images.FromBinary(t, rig.TenantImage, c.Binary, "/usr/local/bin/nacelle")
	c.Images = append(c.Images, tenant, tenant.As(renamedImage),
		images.FromBinary(t, operatorImage, product.Operator(t), "/usr/local/bin/nacelle-operator"))
	m := newManagement(c)
	m.Worker = c.Join(c.Machine("host"))
	m.keepLogsOnFailure()
	for _, namespace := range []string{rig.TenantNamespace, "nacelle-system"} {
		m.Kubectl("create", "namespace", namespace)
		m.Kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	}
	m.installOperator(rig.TenantImage)
	for range volumes {
		m.AddVolume()
	}
	return m
}

func (m *management) keepLogsOnFailure() {
	m.T.Cleanup(func() {
		if m.T.Failed() { // the lab keeps the output
			m.TryKubectl("get", "pods,events", "--all-namespaces")
			m.TryKubectl("get", "cluster-api", "--all-namespaces", "--output=yaml")
			m.Worker.Shell("cp -r /var/log/pods " + m.Lab.LogDir())
		}
	})
}

func (m *management) installOperator(tenantImage string, more ...string) {
	m.T.Helper()
	m.Helm(append([]string{
		"upgrade", "--install", "operator", rig.RepoPath(m.T, "deploy/charts/nacelle-operator"),
		"--namespace=nacelle-system", "--wait", "--timeout=170s",
		"--set=image=" + operatorImage + ",probeInterval=3s",
		"--set=tenantImages." + strings.ReplaceAll(m.version, ".", `\.`) + "=" + tenantImage,
		"--set=allowHost[0].namespace=" + rig.TenantNamespace + ",allowHost[0].clusterRole=cluster-admin",
	}, more...)...)
}

// atNodePort is the part of spec.hosted that makes a tenant reachable from the lab.
func (m *management) atNodePort() string {
	return "service: {type: NodePort}, endpoint: " + m.Worker.IP.String()
}

// replicas returns the UID and the image of each pod of acme.
func (m *management) replicas() []string {
	return strings.Fields(m.InTenants("get", "pods", "--selector=app.kubernetes.io/instance=ncp-acme",
		`--output=jsonpath={range .items[*]}{.metadata.uid},{.spec.containers[0].image} {end}`))
}

// connect waits until a published kubeconfig works.
func (m *management) connect(cluster string) *rig.API {
	m.T.Helper()
	served := &rig.API{T: m.T, Host: m.Server, KubeconfigPath: "/root/" + cluster + ".kubeconfig"}
	m.Eventually("the kubeconfig of "+cluster+" to work", func() error {
		m.Server.WriteFile(served.KubeconfigPath, m.planes.Secret(cluster + "-kubeconfig").Data["value"], 0o600)
		return rig.Printed(served.TryKubectl("get", "namespaces", "--request-timeout=5s"), "kube-system")
	})
	served.Connect()
	return served
}

// accountKubeconfig writes a kubeconfig for a service account to the cluster's host, and returns its path.
func accountKubeconfig(cluster *rig.API, namespace, account string) string {
	cluster.T.Helper()
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"c": {Server: cluster.Config.Host, CertificateAuthorityData: cluster.Config.CAData},
		},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			"u": {Token: cluster.Kubectl("create", "token", account, "--namespace", namespace, "--duration=3h")},
		},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "u"}},
		CurrentContext: "c",
	})
	cluster.Must(err)
	path := "/root/" + account + ".kubeconfig"
	cluster.Host.WriteFile(path, text, 0o600)
	return path
}
