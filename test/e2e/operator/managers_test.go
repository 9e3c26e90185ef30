//go:build lab && long

package operator

import (
	"crypto/x509"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const clusterAPIModule = "sigs.k8s.io/cluster-api"

func clusterAPIProgram(t *testing.T, name, folder string) string {
	t.Helper()
	return upstream.Program{Name: name, Package: clusterAPIModule + "/" + folder, ModuleDir: "test/tools"}.Path(t)
}

func clusterctl(t *testing.T, args ...string) []string {
	t.Helper()
	return append([]string{
		"env", "HOME=/root", "CLUSTERCTL_DISABLE_VERSIONCHECK=true", clusterAPIProgram(t, "clusterctl", "cmd/clusterctl"),
	}, args...)
}

// manager is one of Cluster API's controllers.
type manager struct{ folder, prefix, binary, gates, label, providerName, providerType string }

var managers = []manager{
	{"core", "capi", "cluster-api-core", "ClusterTopology=true", "cluster-api", "cluster-api", "CoreProvider"},
	{"bootstrap/kubeadm", "capi-kubeadm-bootstrap", "cluster-api-kubeadm", "", "bootstrap-kubeadm", "kubeadm", "BootstrapProvider"},
}

func (m manager) program(t *testing.T) string { return clusterAPIProgram(t, m.binary, m.folder) }

// components returns the manifests that upstream's kustomization produces.
func (m manager) components(t *testing.T) string {
	components, err := toolcache.Output(exec.Command(upstream.Kubectl(t),
		"kustomize", filepath.Join(clusterAPISource(t), m.folder, "config/default")))
	want.NoError(t, err)
	return components
}

func clusterAPISource(t *testing.T) string {
	source, err := toolcache.Output(toolcache.GoOutside(rig.RepoPath(t, "test/tools"), "list", "-m", "-f={{.Dir}}", clusterAPIModule))
	want.NoError(t, err)
	return source
}

// installClusterAPI runs the managers beside the API server, each as its own service account, with upstream's CRDs, RBAC and webhooks.
func installClusterAPI(cluster *rig.API) (running []*lab.Process) {
	t := cluster.T
	t.Helper()
	serving := authority.New(t, "webhooks", nil, func(cert *x509.Certificate) { cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	cluster.Host.WriteFile("/root/webhooks/tls.crt", []byte(serving.CertPEM), 0o600)
	cluster.Host.WriteFile("/root/webhooks/tls.key", []byte(serving.KeyPEM), 0o600)

	for i, manager := range managers {
		program, components := manager.program(t), manager.components(t)
		local := webhooks{t, fmt.Sprint("https://127.0.0.1:", 9443+i), []byte(serving.CertPEM)}
		cluster.Host.WriteFile("/root/components.yaml", []byte(local.adapt(components)), 0o600)
		cluster.Kubectl("apply", "--server-side", "--filename=/root/components.yaml")
		cluster.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")

		namespace, account := manager.prefix+"-system", manager.prefix+"-manager"
		cluster.Eventually("the rights of "+account, func() error {
			return rig.Printed(cluster.TryKubectl("auth", "can-i", "list", "machines.cluster.x-k8s.io",
				"--as=system:serviceaccount:"+namespace+":"+account))
		})
		health := fmt.Sprint("127.0.0.1:", 9440+i)
		process := cluster.Host.Start(program, "--kubeconfig="+accountKubeconfig(cluster, namespace, account),
			"--feature-gates="+manager.gates,
			"--webhook-cert-dir=/root/webhooks", fmt.Sprint("--webhook-port=", 9443+i), "--health-addr="+health, "--diagnostics-address=0")
		cluster.Eventually(account+" to be ready", func() error {
			if process.Exited() {
				t.Fatal(process.Output())
			}
			return rig.Printed(cluster.Host.Try("curl", "-fsS", "http://"+health+"/readyz"))
		})
		running = append(running, process)
	}
	cluster.Apply(infrastructureCRDs())
	return running
}

// webhooks is the address and CA of the webhooks of a manager that runs as a plain process.
type webhooks struct {
	t   *testing.T
	url string
	ca  []byte
}

func (w webhooks) adapt(components string) string {
	var kept []string
	for document := range strings.SplitSeq(components, "\n---\n") {
		switch kindOf(w.t, document) {
		case "Deployment", "Service", "Certificate", "Issuer":
			continue
		case "CustomResourceDefinition":
			document = edit(w.t, document, func(crd *apiextensionsv1.CustomResourceDefinition) {
				crd.Labels["clusterctl.cluster.x-k8s.io"] = "" // as `clusterctl init` does
				if conversion := crd.Spec.Conversion; conversion != nil {
					conversion.Webhook.ClientConfig = &apiextensionsv1.WebhookClientConfig{URL: new(w.url + "/convert"), CABundle: w.ca}
				}
			})
		case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration": // the first has every field of the second
			document = edit(w.t, document, func(all *admissionv1.MutatingWebhookConfiguration) {
				for i, hook := range all.Webhooks {
					all.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{
						URL: new(w.url + *hook.ClientConfig.Service.Path), CABundle: w.ca,
					}
				}
			})
		}
		kept = append(kept, document)
	}
	return strings.Join(kept, "\n---\n")
}

func kindOf(t *testing.T, document string) string {
	var object metav1.TypeMeta
	want.NoError(t, yaml.Unmarshal([]byte(document), &object))
	return object.Kind
}

func edit[T any](t *testing.T, document string, change func(*T)) string {
	var object T
	want.NoError(t, yaml.Unmarshal([]byte(document), &object))
	change(&object)
	text, err := yaml.Marshal(object)
	want.NoError(t, err)
	return string(text)
}
