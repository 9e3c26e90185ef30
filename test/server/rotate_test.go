package server

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func rotate(t *testing.T, s *localserver.Server, args ...string) string {
	t.Helper()
	result := s.Nacelle(t, append([]string{"rotate"}, args...)...)
	result.OK(t)
	return result.Stderr
}

func served(t *testing.T, s *localserver.Server, name string) []*x509.Certificate {
	t.Helper()
	conn, err := tls.Dial("tcp", s.Address, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	must(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates
}

func wantUnauthorized(t *testing.T, client kubernetes.Interface) {
	t.Helper()
	if _, err := whoAmI(t, client); !apierrors.IsUnauthorized(err) {
		t.Errorf("got %v, want Unauthorized", err)
	}
}

// TestRotatingInOneProcess runs each kind of rotation on a single server that has no separate sidecar.
func TestRotatingInOneProcess(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--dns=false") // its node has no kubelet, so CoreDNS would make the status fail

	t.Run("certs", func(t *testing.T) {
		before, kubeconfig := served(t, s, "localhost")[0], readFile(t, s.Kubeconfig())
		wantText(t, rotate(t, s, "certs"), "The rotation of certs has ended")
		want.Equal(t, served(t, s, "localhost")[0].Equal(before), false)
		want.Equal(t, readFile(t, s.Kubeconfig()) == kubeconfig, false)
	})

	t.Run("the loopback certificate outlasts the process", func(t *testing.T) {
		loopback := served(t, s, "apiserver-loopback-client")[0]
		want.Equal(t, []int{loopback.NotBefore.Year(), loopback.NotAfter.Year()}, []int{1970, 9999})
		checks := s.Kubectl(t, "get", "--raw", "/livez?verbose").OK(t)
		want.Equal(t, strings.Contains(checks, "loopback"), false)
		wantText(t, strings.Join(strings.Fields(s.Nacelle(t, "status").OK(t)), " "),
			"loopback certificate never", "encryption-key key never", "admin-kubeconfig kubeconfig 20")
	})

	t.Run("admin", func(t *testing.T) {
		leaked := s.Admin(t)
		old, err := whoAmI(t, leaked)
		must(t, err)
		s.Kubectl(t, "create", "clusterrolebinding", "back-door", "--clusterrole=cluster-admin", "--user=admin").OK(t)
		secrets, err := leaked.CoreV1().Secrets("default").Watch(t.Context(), list)
		must(t, err)
		wantText(t, rotate(t, s, "admin"), "`nacelle kubeconfig` prints the new")

		wantUnauthorized(t, leaked)
		eventually(t, "the leaked kubeconfig's watch to end", func() error {
			select {
			case _, open := <-secrets.ResultChan():
				return unless(!open, "it has an event")
			default:
				return errors.New("it is open")
			}
		})
		s.Kubectl(t, "delete", "clusterrolebinding", "back-door").OK(t)
		_, err = s.Admin(t).RbacV1().ClusterRoleBindings().Get(t.Context(), old.Groups[0], get)
		want.Equal(t, apierrors.IsNotFound(err), true)
	})

	t.Run("service-account-key", func(t *testing.T) { rotateServiceAccountKey(t, s) })

	t.Run("encryption-key", func(t *testing.T) {
		createSecret(t, s.Admin(t), "guarded", "kept")
		s.Kubectl(t, "apply", "-f", s.WriteFile(t, "policy.yaml", refuseSecretUpdates)).OK(t)
		eventually(t, "the policy", func() error {
			return unless(s.Kubectl(t, "label", "secret", "guarded", "a=b", "--dry-run=server").ExitCode != 0, "it lets updates through")
		})
		rotate(t, s, "encryption-key", "--wait=false")
		awaitStatus(t, s, "status to name the Secret",
			says("phase sign, waiting for an error to be fixed: rewriting Secret default/guarded"))
		s.Kubectl(t, "delete", "validatingadmissionpolicybinding", "frozen").OK(t)
		wantText(t, rotate(t, s, "encryption-key"), "has ended")
	})

	t.Run("ca", func(t *testing.T) { rotateToAnIntermediate(t, s) })

	t.Run("etcd-ca waits for a restart, after which all is there", func(t *testing.T) {
		rotate(t, s, "etcd-ca", "--wait=false")
		awaitStatus(t, s, "status to ask for it", says("waiting for you to restart the server"))
		s.Restart(t)
		awaitStatus(t, s, "the end", func(status string) bool { return !strings.Contains(status, "Rotating") })
		want.Equal(t, s.Kubectl(t, "get", "secret", "guarded", "-o", "go-template={{.data.key | base64decode}}").OK(t), "kept")
		want.Equal(t, strings.Count(s.Kubectl(t, "get", "clusterrolebindings", "-o", "name").OK(t), "nacelle:admins:"), 1)
	})
}

const refuseSecretUpdates = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets], resourceNames: [guarded]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
`

func rotateServiceAccountKey(t *testing.T, s *localserver.Server) {
	admin := s.Admin(t)
	bound := func() kubernetes.Interface {
		issued, err := admin.CoreV1().ServiceAccounts("default").CreateToken(t.Context(),
			"default", &authenticationv1.TokenRequest{}, create)
		must(t, err)
		return s.WithToken(t, issued.Status.Token)
	}
	legacy := func() (client kubernetes.Interface) {
		eventually(t, "the Secret's token to work", func() error {
			secret, err := admin.CoreV1().Secrets("default").Get(t.Context(), "legacy", get)
			must(t, err)
			client = s.WithToken(t, string(secret.Data["token"]))
			_, err = whoAmI(t, client)
			return err
		})
		return client
	}
	keyIDs := func() (ids []string) {
		for _, key := range decode[struct{ Keys []struct{ Kid string } }](t, s.Kubectl(t, "get", "--raw", "/openid/v1/jwks").OK(t)).Keys {
			ids = append(ids, key.Kid)
		}
		return ids
	}
	_, err := admin.CoreV1().Secrets("default").Create(t.Context(), &corev1.Secret{
		Type:       corev1.SecretTypeServiceAccountToken,
		ObjectMeta: metav1.ObjectMeta{Name: "legacy", Annotations: map[string]string{corev1.ServiceAccountNameKey: "default"}},
	}, create)
	must(t, err)
	pod := &corev1.Pod{ObjectMeta: named("holder"), Spec: podSpec()}
	pod.Spec.NodeName = "elsewhere"
	createNode(t, admin, pod.Spec.NodeName)
	_, err = admin.CoreV1().Pods("default").Create(t.Context(), pod, create)
	must(t, err)
	oldBound, oldLegacy, oldKeys := bound(), legacy(), keyIDs()

	wantText(t, rotate(t, s, "service-account-key", "--overlap", "0"),
		"phase overlap, waiting for the tokens of pods", "default/legacy", "goes on by itself")
	both, newBound := keyIDs(), bound()
	want.Equal(t, len(both), 2)
	for _, client := range []kubernetes.Interface{oldBound, oldLegacy, newBound} {
		_, err := whoAmI(t, client)
		must(t, err)
	}

	wantText(t, rotate(t, s, "service-account-key", "--skip-pods"), "is already running", "has ended")
	want.Equal(t, keyIDs(), slices.DeleteFunc(both, func(id string) bool { return id == oldKeys[0] }))
	wantUnauthorized(t, oldBound)
	wantUnauthorized(t, oldLegacy)
	legacy()
	_, err = whoAmI(t, newBound)
	must(t, err)
}

// rotateToAnIntermediate rotates to a supplied CA. The node from the previous subtest has no agent, so the rotation
// must skip it.
func rotateToAnIntermediate(t *testing.T, s *localserver.Server) {
	root := authority.New(t, "corporate root", nil, nil)
	intermediate := authority.New(t, "for this cluster", root, func(c *x509.Certificate) { c.NotAfter = time.Now().AddDate(0, 11, 0) })
	cert, key := s.WriteFile(t, "ca.crt", "\ufeff"+intermediate.CertPEM+root.CertPEM), s.WriteFile(t, "ca.key", intermediate.KeyPEM)
	before, old := readFile(t, s.DataDir, "identity.json"), s.Config(t)
	wrongKey := s.WriteFile(t, "root.key", authority.New(t, "x", nil, nil).KeyPEM)
	wantRefusal(t, s.Nacelle(t, "rotate", "ca", "--ca-cert", cert, "--ca-key", wrongKey), "the key does not belong")
	want.Equal(t, readFile(t, s.DataDir, "identity.json") == before, true)

	rotate(t, s, "ca", "--ca-cert", cert, "--ca-key", key, "--wait=false")
	awaitStatus(t, s, "the default overlap", func(status string) bool {
		return strings.Contains(status, "the overlap to end, at "+time.Now().UTC().AddDate(0, 0, 30).Format("2006-01")) &&
			strings.Contains(status, "1 node to trust the new CA: elsewhere")
	})
	_, err := whoAmI(t, localserver.Client(t, old))
	must(t, err)
	alice, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.Nacelle(t, "kubeconfig", "--user", "alice").OK(t)))
	must(t, err)

	wantText(t, rotate(t, s, "ca", "--overlap", "0", "--skip-node", "Elsewhere"), "has ended")
	wantText(t, s.Log(t), `kind="ca" phase="sign"`, `kind="ca" phase="drop"`)
	wantUnauthorized(t, s.WithCertificate(t, old.CertData, old.KeyData))
	_, err = whoAmI(t, localserver.Client(t, alice))
	must(t, err)
	wantOnlyTheIntermediate(t, s, root, intermediate)
	wantText(t, s.Nacelle(t, "status").OK(t), "The cluster-ca expires at", "`nacelle rotate ca`")
	block, _ := pem.Decode(old.CAData)
	wantNothingPublishedHolds(t, s, pem.EncodeToMemory(block))
}

func wantOnlyTheIntermediate(t *testing.T, s *localserver.Server, root, intermediate *authority.Holder) {
	t.Helper()
	knowsOnlyTheRoot := s.Config(t)
	knowsOnlyTheRoot.CAData = []byte(root.CertPEM)
	_, err := whoAmI(t, localserver.Client(t, knowsOnlyTheRoot))
	must(t, err)
	want.Equal(t, string(s.Config(t).CAData), intermediate.CertPEM+root.CertPEM)

	colleague := authority.New(t, "colleague", root, func(c *x509.Certificate) {
		authority.NotCA(c)
		c.Subject.Organization = []string{"system:masters"}
	})
	wantUnauthorized(t, s.WithCertificate(t, []byte(colleague.CertPEM), []byte(colleague.KeyPEM)))
}

func wantNothingPublishedHolds(t *testing.T, s *localserver.Server, ca []byte) {
	t.Helper()
	kinds := "configmaps,secrets"
	if hasMinor(t, "1.37") {
		kinds += ",clustertrustbundles"
	}
	eventually(t, "the old CA to be gone", func() error {
		all := s.Kubectl(t, "get", kinds, "-A", "-o", `go-template={{range .items}}{{$kind := .kind}}`+
			`{{range .data}}{{if eq $kind "Secret"}}{{base64decode .}}{{else}}{{.}}{{end}}{{end}}{{.spec.trustBundle}}{{end}}`).OK(t)
		line := string(bytes.Split(ca, []byte("\n"))[3])
		return errors.Join(unless(strings.Contains(all, "BEGIN CERTIFICATE"), "found no CA at all"),
			unless(!strings.Contains(all, line), "it is still there"))
	})
}

func TestOwnCAAtTheFirstStart(t *testing.T) {
	t.Parallel()
	root := authority.New(t, "corporate root", nil, nil)
	intermediate := authority.New(t, "for this cluster", root, nil)
	s := localserver.New(t)
	start := func(content string) localserver.Result {
		return s.Nacelle(t, "server", "--listen", "127.0.0.1:0", "--ca-cert", s.WriteFile(t, "ca.pem", content))
	}
	expired := authority.New(t, "expired", nil, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) })
	wantRefusal(t, start(expired.CertPEM+expired.KeyPEM), "has expired")
	wantRefusal(t, start(strings.Repeat("x", 65<<10)), "larger than the limit of 64 KiB")
	entries, err := os.ReadDir(s.DataDir)
	want.Equal(t, fmt.Sprint(entries, err), "[] <nil>")

	s.Args = []string{"--ca-cert", s.WriteFile(t, "ca.pem", intermediate.KeyPEM+intermediate.CertPEM+root.CertPEM)}
	s.Start(t)
	wantOnlyTheIntermediate(t, s, root, intermediate)
	wantRefusal(t, s.Nacelle(t, "rotate", "ca"), "has the key that the cluster already uses")

	next := authority.New(t, "next", root, nil)
	s.WriteFile(t, "ca.pem", next.CertPEM+next.KeyPEM)
	awaitStatus(t, s, "a warning", says("The CA in --ca-cert is not the cluster's"))
}
