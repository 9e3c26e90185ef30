package server

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// asEarlierReleasesIssued returns a client with a certificate like theirs: its serial number is random, and it is backdated by an hour.
func asEarlierReleasesIssued(t *testing.T, s *localserver.Server, user string) kubernetes.Interface {
	t.Helper()
	caPEM := []byte(readFile(t, s.DataDir, "run", "user-ca.pem"))
	ca, err := tls.X509KeyPair(caPEM, caPEM)
	must(t, err)
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	must(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: user}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.(crypto.Signer).Public(), ca.PrivateKey)
	must(t, err)
	return s.WithCertificate(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM)
}

func wantAccepted(t *testing.T, clients ...kubernetes.Interface) {
	t.Helper()
	for _, client := range clients {
		_, err := whoAmI(t, client)
		must(t, err)
	}
}

func wantRevoked(t *testing.T, clients ...kubernetes.Interface) {
	t.Helper()
	for i, client := range clients {
		if _, err := whoAmI(t, client); !apierrors.IsUnauthorized(err) || !strings.Contains(err.Error(), "this kubeconfig was revoked") {
			t.Errorf("client %d got %v, want to be told that it was revoked", i, err)
		}
	}
}

func TestRevokingKubeconfigs(t *testing.T) {
	t.Parallel()
	a := startWithAfar(t, "--storage-quota", "32Mi")
	s := a.server
	client := func(cfg *rest.Config) kubernetes.Interface { return localserver.Client(t, cfg) }
	local := func(user string) kubernetes.Interface {
		return client(configOf(t, s.Nacelle(t, "kubeconfig", "--user", user).OK(t)))
	}
	want.Equal(t, strings.Join(strings.Fields(s.Nacelle(t, "kubeconfig", "revoked", "-o", "json").OK(t)), ""), `{"revocations":[]}`)

	fromCSR, err := viaCSR(t, s, pkix.Name{CommonName: "alice"})
	must(t, err)
	alice := a.issue(t, "alice", "--user alice")
	grantAdmin(t, s, "alice", client(alice))
	impersonating := rest.CopyConfig(alice)
	impersonating.Impersonate.UserName = "bob"
	revoked := []kubernetes.Interface{
		client(alice), client(impersonating), client(fromCSR), local("alice"), asEarlierReleasesIssued(t, s, "alice"),
	}
	accepted := []kubernetes.Interface{s.Admin(t), local("bob"), local("Alice")}
	wantAccepted(t, append(revoked, accepted...)...)

	t.Run("by user, while the storage is full", func(t *testing.T) {
		watch, err := revoked[0].CoreV1().Secrets("default").Watch(t.Context(), list)
		must(t, err)
		other, err := s.Admin(t).CoreV1().Secrets("default").Watch(t.Context(), list)
		must(t, err)
		fillQuota(t, s, "bulk", 32<<20)
		a.as(t, "admin", "kubeconfig revoke --user alice").OK(t)
		accepted = append(accepted, local("alice"), client(a.issue(t, "alice-again", "--user alice")))
		wantRevoked(t, revoked...)
		wantAccepted(t, accepted...)
		eventually(t, "the watch to end", func() error {
			select {
			case _, open := <-watch.ResultChan():
				return unless(!open, "it has an event")
			default:
				return errors.New("it is open")
			}
		})
		a.awaitAudited(t, "admin post /nacelle/v1/revocations?user=alice 200")

		s.Kubectl(t, "delete", "--raw", "/api/v1/namespaces/bulk/configmaps").OK(t)
		awaitRoom(t, s, "room")
		createSecret(t, s.Admin(t), "later", "")
		must(t, unless((<-other.ResultChan()).Type == "ADDED", "the admin's watch has ended too"))
	})
	t.Run("one kubeconfig, locally", func(t *testing.T) {
		lost := a.issue(t, "lost", "--user bob")
		s.Nacelle(t, "kubeconfig", "revoke", "--file", a.Path("lost")).OK(t)
		revoked = append(revoked, client(lost))
		wantRevoked(t, revoked...)
		wantAccepted(t, accepted...)
		want.Equal(t, a.awaitAudited(t, "nacelle:cli post /nacelle/v1/revocations?user=bob 200")["nacelle.io/serial"], serialOf(t, lost))

		wantText(t, a.as(t, "admin", "kubeconfig revoked").OK(t), "alice ", "all until then", "bob ", serialOf(t, lost))
		listed := decode[struct {
			Revocations []struct{ User, Serial string }
		}](t, s.Nacelle(t, "kubeconfig", "revoked", "-o", "json").OK(t))
		want.Equal(t, fmt.Sprint(listed.Revocations), "[{alice } {bob "+serialOf(t, lost)+"}]")
	})
	t.Run("users can revoke themselves", func(t *testing.T) {
		dave := client(a.issue(t, "dave", "--user dave"))
		grantAdmin(t, s, "dave", dave)
		for range 5 { // the end of the request races with etcd's answer
			a.issue(t, "dave", "--user dave")
			a.as(t, "dave", "kubeconfig revoke --user dave").OK(t)
		}
		wantRefusal(t, a.as(t, "dave", "kubeconfig revoked"), "this kubeconfig was revoked")
	})
	t.Run("what can't be revoked", func(t *testing.T) {
		a.WriteFile(t, "node", s.Nacelle(t, "kubeconfig", "--user", "system:node:a", "--group", "system:nodes").OK(t))
		for flags, refusal := range map[string]string{
			"--user admin":                         "`nacelle rotate admin`",
			"--file admin":                         "`nacelle rotate admin`",
			"--user system:node:a":                 "can't be revoked",
			"--file node":                          "can't be revoked",
			"--user nacelle:agent:a":               "can't be revoked",
			"--user nacelle:sidecar":               "can't be revoked",
			"--user kube-apiserver-kubelet-client": "can't be revoked",
			"--file absent":                        "no such file",
			"--user bob --file node":               "either --user or --file",
			"":                                     "either --user or --file",

			"--file " + writePlainKubeconfig(t, a.Sandbox, "https://127.0.0.1:1"): "has no client certificate",
		} {
			wantRefusal(t, a.as(t, "admin", "kubeconfig revoke "+flags), refusal)
		}
		wantAnswer(t, s.Config(t), "POST", "/nacelle/v1/revocations?user=bob", string(alice.CertData), "400", `is for the user "alice"`)
		wantAnswer(t, s.Config(t), "POST", "/nacelle/v1/revocations?user=bob", authority.New(t, "bob", nil, nil).CertPEM,
			"400", "doesn't accept that certificate anyway")
		wantAccepted(t, accepted...)
	})
	t.Run("from the first request after a crash", func(t *testing.T) {
		s.Kill(t)
		s.Launch(t)
		eventually(t, "the first answer", func() error {
			// Unlike others, a request for this path isn't held back while the server starts.
			body, err := revoked[0].Discovery().RESTClient().Get().AbsPath("/livez").MaxRetries(0).DoRaw(t.Context())
			if len(body) == 0 {
				return fmt.Errorf("there is none: %w", err)
			}
			wantText(t, string(body), "this kubeconfig was revoked")
			return nil
		})
		s.AwaitReady(t)
		wantRevoked(t, revoked...)
	})
	t.Run("after a restore", func(t *testing.T) {
		s.Nacelle(t, "snapshot", "save", "backup").OK(t)
		s.Stop(t)
		s.DataDir = s.Path("restored")
		s.Nacelle(t, "snapshot", "restore", "backup").OK(t)
		s.Start(t)
		wantRevoked(t, revoked...)
		wantAccepted(t, accepted...)
	})
}
