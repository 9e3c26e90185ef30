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
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/authority"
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
	return append([]string{"env", "HOME=/root", "CLUSTERCTL_DISABLE_VERSIONCHECK=true", clusterAPIProgram(t, "clusterctl", "cmd/clusterctl")}, args...)
}

// installClusterAPI runs the core and the kubeadm bootstrap provider beside the API server, each as its own service
// account. Their CRDs, RBAC and webhooks are what upstream's kustomizations make.
func installClusterAPI(cluster *rig.API) {
	t := cluster.T
	t.Helper()
	core, kubeadm := clusterAPIProgram(t, "cluster-api-core", "core"), clusterAPIProgram(t, "cluster-api-kubeadm", "bootstrap/kubeadm")
	source, err := toolcache.Output(exec.Command("go", "-C", rig.RepoPath(t, "test/tools"), "list", "-m", "-f={{.Dir}}", clusterAPIModule))
	want.NoError(t, err)
	serving := authority.New(t, "webhooks", nil, func(cert *x509.Certificate) { cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	cluster.Host.WriteFile("/root/webhooks/tls.crt", []byte(serving.CertPEM), 0o600)
	cluster.Host.WriteFile("/root/webhooks/tls.key", []byte(serving.KeyPEM), 0o600)

	for i, manager := range []struct{ folder, prefix, program, gates string }{
		{"core", "capi", core, "ClusterTopology=true"},
		{"bootstrap/kubeadm", "capi-kubeadm-bootstrap", kubeadm, ""},
	} {
		components, err := toolcache.Output(exec.Command(upstream.Kubectl(t), "kustomize", filepath.Join(source, manager.folder, "config/default")))
		want.NoError(t, err)
		local := webhooks{t, fmt.Sprint("https://127.0.0.1:", 9443+i), []byte(serving.CertPEM)}
		cluster.Host.WriteFile("/root/components.yaml", []byte(local.adapt(components)), 0o600)
		cluster.Kubectl("apply", "--server-side", "--filename=/root/components.yaml")
		cluster.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")

		namespace, account := manager.prefix+"-system", manager.prefix+"-manager"
		cluster.Eventually("the rights of "+account, func() error {
			return rig.Printed(cluster.TryKubectl("auth", "can-i", "list", "machines.cluster.x-k8s.io", "--as=system:serviceaccount:"+namespace+":"+account))
		})
		health := fmt.Sprint("127.0.0.1:", 9440+i)
		process := cluster.Host.Start(manager.program, "--kubeconfig="+accountKubeconfig(cluster, namespace, account), "--feature-gates="+manager.gates,
			"--webhook-cert-dir=/root/webhooks", fmt.Sprint("--webhook-port=", 9443+i), "--health-addr="+health, "--diagnostics-address=0")
		cluster.Eventually(account+" to be ready", func() error {
			if process.Exited() {
				t.Fatal(process.Output())
			}
			return rig.Printed(cluster.Host.Try("curl", "-fsS", "http://"+health+"/readyz"))
		})
	}
	cluster.Apply(infrastructureCRDs())
}

// accountKubeconfig returns the path of one for a service account.
func accountKubeconfig(cluster *rig.API, namespace, account string) string {
	cluster.T.Helper()
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: cluster.Config.Host, CertificateAuthorityData: cluster.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": {Token: cluster.Kubectl("create", "token", account, "--namespace", namespace, "--duration=3h")}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "u"}},
		CurrentContext: "c",
	})
	cluster.Must(err)
	path := "/root/" + account + ".kubeconfig"
	cluster.Host.WriteFile(path, text, 0o600)
	return path
}

// webhooks is where a manager that is no pod serves them.
type webhooks struct {
	t   *testing.T
	url string
	ca  []byte
}

func (w webhooks) adapt(components string) string {
	var kept []string
	for document := range strings.SplitSeq(components, "\n---\n") {
		var object metav1.TypeMeta
		want.NoError(w.t, yaml.Unmarshal([]byte(document), &object))
		switch object.Kind {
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
					all.Webhooks[i].ClientConfig = admissionv1.WebhookClientConfig{URL: new(w.url + *hook.ClientConfig.Service.Path), CABundle: w.ca}
				}
			})
		}
		kept = append(kept, document)
	}
	return strings.Join(kept, "\n---\n")
}

func edit[T any](t *testing.T, document string, change func(*T)) string {
	var object T
	want.NoError(t, yaml.Unmarshal([]byte(document), &object))
	change(&object)
	text, err := yaml.Marshal(object)
	want.NoError(t, err)
	return string(text)
}
