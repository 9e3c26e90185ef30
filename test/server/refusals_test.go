package server

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"net"
	"path/filepath"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

// requestCertificate asks for a node's client certificate or, given hosts, its
// serving certificate. It returns the certificate and key, or else the denial.
func requestCertificate(t *testing.T, client kubernetes.Interface, node string, hosts ...string) (cert, key []byte, denial string) {
	t.Helper()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	signer, err := keyutil.ParsePrivateKeyPEM(key)
	must(t, err)
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}}
	spec := certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
		Usages:     []certificatesv1.KeyUsage{"digital signature", "client auth"},
	}
	for _, host := range hosts {
		spec.SignerName, spec.Usages[1] = certificatesv1.KubeletServingSignerName, "server auth"
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	spec.Request, err = certutil.MakeCSRFromTemplate(signer, template)
	must(t, err)
	requests := client.CertificatesV1().CertificateSigningRequests()
	csr, err := requests.Create(t.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}, Spec: spec,
	}, create)
	must(t, err)
	eventually(t, "a decision", func() error {
		csr, err = requests.Get(t.Context(), csr.Name, get)
		must(t, err)
		for _, condition := range csr.Status.Conditions {
			if condition.Type == certificatesv1.CertificateDenied {
				denial = condition.Reason + ": " + condition.Message
			}
		}
		return unless(denial != "" || len(csr.Status.Certificate) > 0, "conditions: %v", csr.Status.Conditions)
	})
	return csr.Status.Certificate, key, denial
}

// TestRefusals checks what anonymous users, bootstrap tokens and nodes must not be able to do.
func TestRefusals(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--san", "api.example.test,192.0.2.1")
	admin, token := s.Admin(t), s.WithToken(t, newToken(t, s))
	createSecret(t, admin, "password", "never-in-the-clear")
	cert, key, denial := requestCertificate(t, token, "node-a")
	if denial != "" {
		t.Fatalf("a token can't become a new node: %s", denial)
	}
	node := s.WithCertificate(t, cert, key)
	reserved := []string{"kubernetes", "kubernetes.default.svc", "api.example.test", "192.0.2.1", "10.96.0.1", "10.96.0.10", "127.0.0.1"}
	claims := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.50"}, {Type: corev1.NodeHostName, Address: "node-b"}}
	for _, host := range reserved {
		claim := corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: host}
		if net.ParseIP(host) != nil {
			claim.Type = corev1.NodeInternalIP
		}
		claims = append(claims, claim)
	}
	createNode(t, node, "node-a", claims...)
	createNode(t, admin, "node-b")

	t.Run("anonymous reads", func(t *testing.T) {
		for _, path := range []string{
			"/api/v1/secrets", "/api/v1/nodes", "/api/v1/namespaces/kube-public/configmaps", "/apis", "/metrics", "/debug/pprof/",
			"/api/v1/namespaces/kube-system/configmaps/kubeadm-config", "/nacelle/v1/status",
			"/nacelle/v1/binary", "/nacelle/v1/tunnel", "/nacelle/v1/forward",
		} {
			wantForbidden(t, s.WithToken(t, "").RESTClient().Get().AbsPath(path).Do(t.Context()).Error(), `User "system:anonymous" cannot`)
		}
	})
	t.Run("a token or a node reading Secrets", func(t *testing.T) {
		_, err := token.CoreV1().Secrets("kube-system").List(t.Context(), list)
		wantForbidden(t, err, "system:bootstrap:", `cannot list resource "secrets"`)
		_, err = token.CoreV1().Secrets("default").Get(t.Context(), "password", get)
		wantForbidden(t, err, "system:bootstrap:", `cannot get resource "secrets"`)
		_, err = node.CoreV1().Secrets("default").Get(t.Context(), "password", get)
		wantForbidden(t, err, "no relationship found between node 'node-a' and this object")
	})
	t.Run("a node changing another node", func(t *testing.T) {
		label := func(name string) error {
			_, err := node.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType,
				[]byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
			return err
		}
		must(t, label("node-a"))
		wantForbidden(t, label("node-b"), `node "node-a" is not allowed to modify node "node-b"`)
	})
	t.Run("a serving certificate for what the Node object merely claims", func(t *testing.T) {
		if _, _, denial := requestCertificate(t, node, "node-a", "node-a", "192.0.2.50"); denial != "" {
			t.Errorf("its own name and address: %s", denial)
		}
		for _, host := range reserved {
			_, _, denial := requestCertificate(t, node, "node-a", "node-a", host)
			wantText(t, denial, "ReservedName: "+host+" belongs to the API server, to Services or to pods")
		}
		_, _, denial := requestCertificate(t, node, "node-a", "node-b")
		wantText(t, denial, "NotOwnName: node-b is not the name of node node-a")
	})
	t.Run("a token becoming a live node, or the API server", func(t *testing.T) {
		_, _, denial := requestCertificate(t, token, "node-b")
		wantText(t, denial, "NodeAlive", "kubectl delete node node-b")
		_, _, denial = requestCertificate(t, token, "kubernetes")
		wantText(t, denial, "ReservedName")
	})
	t.Run("a Secret in etcd's files", func(t *testing.T) {
		createConfigMap(t, admin, "plain", "plain-for-all-to-see")
		s.Stop(t)
		var stored strings.Builder
		for path, mode := range fingerprint(t, filepath.Join(s.DataDir, "etcd")) {
			if mode[0] != 'd' {
				stored.WriteString(readFile(t, path))
			}
		}
		for text, want := range map[string]bool{
			"plain-for-all-to-see": true, "/registry/secrets/default/password": true,
			"never-in-the-clear": false, base64.StdEncoding.EncodeToString([]byte("never-in-the-clear")): false,
		} {
			if strings.Contains(stored.String(), text) != want {
				t.Errorf("%q is in etcd's files: %t, want %t", text, !want, want)
			}
		}
	})
}
