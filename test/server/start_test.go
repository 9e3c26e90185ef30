package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// TestFirstStart checks what a user can do and see as soon as a new server is ready.
func TestFirstStart(t *testing.T) {
	s := localserver.Start(t)
	admin := s.Admin(t)

	t.Run("ready means that the first pod is admitted", func(t *testing.T) {
		_, err := admin.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{ObjectMeta: named("first"), Spec: podSpec()}, create)
		must(t, err)
		_, err = readyz(t, admin)
		must(t, err)
	})
	t.Run("the log is short and says what to do next", func(t *testing.T) {
		s.AwaitLog(t, regexp.MustCompile(`There are no nodes.*\n`)) // the advice follows "Ready"
		log := s.Log(t)
		if len(lines(log)) > 12 {
			t.Errorf("want at most a dozen lines:\n%s", log)
		}
		wantText(t, log, "export KUBECONFIG="+s.Kubeconfig(), "--endpoint")
	})
	t.Run("a Deployment's pods are scheduled", func(t *testing.T) {
		createNode(t, admin, "node-a")
		defer func() { s.Kubectl(t, "delete", "node", "node-a").OK(t) }() // it runs no CoreDNS, so the status would fail
		wantDeploymentScheduled(t, admin, "web")
	})
	t.Run("version", func(t *testing.T) {
		version, err := admin.Discovery().ServerVersion()
		must(t, err)
		embedded := upstream.Kubernetes(t)
		if version.GitVersion != embedded.Version || version.Major+"."+version.Minor != embedded.Minor(0) {
			t.Errorf("got %#v", version)
		}
		wantText(t, readFile(t, s.DataDir, "format.json"), `"format": 1`, `"kubernetesVersion": "`+embedded.Version+`"`)
	})
	t.Run("the data is closed to other users", func(t *testing.T) {
		for _, name := range []string{".", "identity.json", "admin.kubeconfig", "run", "etcd"} {
			info, err := os.Stat(filepath.Join(s.DataDir, name))
			must(t, err)
			if info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %s", name, info.Mode())
			}
		}
	})
	t.Run("token create names the missing endpoint", func(t *testing.T) {
		for _, form := range []string{"join", "kubeadm", "cloud-init"} {
			wantRefusal(t, s.Nacelle(t, "token", "create", "--print", form), "no endpoint", "--endpoint")
		}
		if tokens := decode[[]any](t, s.Nacelle(t, "token", "list", "-o", "json").OK(t)); len(tokens) > 0 {
			t.Errorf("tokens were left behind: %v", tokens)
		}
	})
	t.Run("a second server runs beside it", func(t *testing.T) {
		other := localserver.Start(t)
		createConfigMap(t, admin, "only-here", "")
		if _, err := other.Admin(t).CoreV1().ConfigMaps("default").Get(t.Context(), "only-here", get); !apierrors.IsNotFound(err) {
			t.Errorf("the other cluster: got %v, want NotFound", err)
		}
		stranger := s.Config(t)
		_, err := whoAmI(t, other.WithCertificate(t, stranger.CertData, stranger.KeyData))
		if !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			t.Errorf("one cluster's admin at the other: got %v, want a refusal", err)
		}
		other.Stop(t)
		s.Nacelle(t, "status").OK(t)
	})
}

func TestServingCertificateCoversEveryName(t *testing.T) {
	s := localserver.Start(t, "--endpoint", "HTTPS://CP.Example.test/", "--san", "extra.test,192.0.2.7,[2001:DB8::7],*.wild.test",
		"--service-cidr", "10.50.0.0/16,fd00:50::/112", "--cluster-domain", "tenant.test")
	roots, err := certutil.NewPoolFromBytes(s.Config(t).CAData)
	must(t, err)
	handshake := func(name string) error {
		conn, err := tls.Dial("tcp", s.Address, &tls.Config{RootCAs: roots, ServerName: name})
		if err != nil {
			return err
		}
		return conn.Close()
	}
	for _, name := range []string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc",
		"kubernetes.default.svc.tenant.test", "localhost", "127.0.0.1", "::1",
		"10.50.0.1", "fd00:50::1", "cp.example.test", "extra.test", "192.0.2.7", "2001:db8::7", "any.wild.test",
	} {
		if err := handshake(name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := handshake("other.test"); !errors.As(err, &x509.HostnameError{}) {
		t.Errorf("a name that was not configured: got %v, want a HostnameError", err)
	}

	const endpoint = "server: https://cp.example.test:6443"
	wantText(t, awaitConfigMap(t, s.WithToken(t, ""), "kube-public", "cluster-info")["kubeconfig"], endpoint)
	wantText(t, readFile(t, s.Kubeconfig()), endpoint)
}

func TestFlagOutranksVariableOutranksFile(t *testing.T) {
	s := localserver.New(t, "--endpoint", "flag.test")
	file := s.WriteFile(t, "server.yaml",
		"\ufeff# saved on Windows\r\n---\r\nendpoint: file.test\r\nclusterDomain: file.test\r\nserviceCIDR: 10.77.0.0/16 # ours\r\n")
	s.Env = []string{"NACELLE_ENDPOINT=variable.test", "NACELLE_CLUSTER_DOMAIN=variable.test", "NACELLE_CONFIG=" + file}
	s.Start(t)
	kubeadm := awaitConfigMap(t, s.Admin(t), "kube-system", "kubeadm-config")
	wantText(t, kubeadm["ClusterConfiguration"], "controlPlaneEndpoint: flag.test:6443",
		"dnsDomain: variable.test", "serviceSubnet: 10.77.0.0/16")
}
