package server

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nacelle-k8s/nacelle/test/authority"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// afar is the home of someone who has a copy of the admin's kubeconfig, and none of the server's files.
type afar struct {
	*localserver.Sandbox
	server *localserver.Server
}

// startWithAfar starts a server that has the chart's example of an audit policy.
func startWithAfar(t *testing.T, args ...string) afar {
	t.Helper()
	s := localserver.New(t)
	policy := s.WriteFile(t, "policy.yaml", readFile(t, "../../deploy/charts/nacelle/examples/audit-policy.yaml"))
	s.Args = append(passed("apiserver-arg", "audit-policy-file="+policy, "audit-log-path="+s.Path("audit.log")), args...)
	s.Start(t)
	a := afar{localserver.NewSandbox(t), s}
	a.fetchAdmin(t)
	return a
}

func (a afar) fetchAdmin(t *testing.T) { a.WriteFile(t, "admin", readFile(t, a.server.Kubeconfig())) }

// as runs a command, whose arguments are separated by spaces, with the kubeconfig of that name.
func (a afar) as(t *testing.T, kubeconfig, command string) localserver.Result {
	t.Helper()
	return a.Run(t, append(strings.Fields(command), "--kubeconfig", kubeconfig)...)
}

// issue has the admin create a kubeconfig, and saves it under name.
func (a afar) issue(t *testing.T, name, flags string) *rest.Config {
	t.Helper()
	return configOf(t, readFile(t, a.WriteFile(t, name, a.as(t, "admin", "kubeconfig "+flags).OK(t))))
}

func configOf(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	cfg, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	must(t, err)
	cfg.QPS = -1
	return cfg
}

func certificateOf(t *testing.T, cfg *rest.Config) *x509.Certificate {
	t.Helper()
	certs, err := certutil.ParseCertsPEM(cfg.CertData)
	must(t, err)
	return certs[0]
}

func serialOf(t *testing.T, cfg *rest.Config) string {
	return fmt.Sprintf("%X", certificateOf(t, cfg).SerialNumber.Bytes())
}

// awaitAudited waits until the audit log has the request, as "USER VERB URI CODE", and returns its annotations.
func (a afar) awaitAudited(t *testing.T, request string) (annotations map[string]string) {
	t.Helper()
	type event struct {
		Stage, Verb, RequestURI string
		User                    struct{ Username string }
		ResponseStatus          struct{ Code int }
		Annotations             map[string]string
	}
	eventually(t, "the audit log to have "+request, func() error {
		var seen []string
		for _, line := range lines(readFile(t, a.server.Path("audit.log"))) {
			if !strings.Contains(line, `"/nacelle/v1/`) || !strings.HasSuffix(line, "\n") {
				continue
			}
			e := decode[event](t, line)
			seen = append(seen, fmt.Sprint(e.User.Username, " ", e.Verb, " ", e.RequestURI, " ", e.ResponseStatus.Code))
			if e.Stage == "ResponseComplete" && seen[len(seen)-1] == request {
				annotations = e.Annotations
				return nil
			}
		}
		return fmt.Errorf("it has %q", seen)
	})
	return annotations
}

// viaCSR returns a configuration with a certificate that the admin has asked for and approved through the CSR API.
func viaCSR(t *testing.T, s *localserver.Server, subject pkix.Name) (*rest.Config, error) {
	t.Helper()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	signer, err := keyutil.ParsePrivateKeyPEM(key)
	must(t, err)
	request, err := certutil.MakeCSR(signer, &subject, nil, nil)
	must(t, err)
	requests := s.Admin(t).CertificatesV1().CertificateSigningRequests()
	csr, err := requests.Create(t.Context(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName, Usages: []certificatesv1.KeyUsage{"client auth"},
		},
	}, create)
	if err != nil {
		return nil, err
	}
	csr.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue},
	}
	_, err = requests.UpdateApproval(t.Context(), csr.Name, csr, metav1.UpdateOptions{})
	must(t, err)
	eventually(t, "the certificate", func() error {
		csr, err = requests.Get(t.Context(), csr.Name, get)
		return errors.Join(err, unless(len(csr.Status.Certificate) > 0, "it is not signed"))
	})
	cfg := rest.AnonymousClientConfig(s.Config(t))
	cfg.CertData, cfg.KeyData = csr.Status.Certificate, key
	return cfg, nil
}

// wantAnswer sends a request, and checks the status and the body of its response.
func wantAnswer(t *testing.T, cfg *rest.Config, method, path, body string, parts ...string) {
	t.Helper()
	client, err := rest.HTTPClientFor(cfg)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, cfg.Host+path, strings.NewReader(body))
	must(t, err)
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1000))
	must(t, err)
	wantText(t, response.Status+" "+string(answer), parts...)
}

func grantAdmin(t *testing.T, s *localserver.Server, user string, client kubernetes.Interface) {
	t.Helper()
	s.Kubectl(t, "create", "clusterrolebinding", user, "--clusterrole=cluster-admin", "--user="+user).OK(t)
	eventually(t, "the binding", func() error {
		_, err := client.CoreV1().Secrets("default").List(t.Context(), list)
		return err
	})
}

// TestAdminFromAfar checks users' kubeconfigs, and what a server refuses while it allows no backup from afar.
func TestAdminFromAfar(t *testing.T) {
	t.Parallel()
	// Without that admission plugin, the CSR API signs for system:masters, which is the hardest case.
	a := startWithAfar(t, "--cert-lifetime=10d", "--apiserver-arg=disable-admission-plugins=CertificateSubjectRestriction")
	s := a.server

	t.Run("a user's kubeconfig", func(t *testing.T) {
		began := time.Now().Truncate(time.Second)
		cfg := a.issue(t, "alice", "--user alice&co --group dev,ops --ttl 2h")
		who, err := whoAmI(t, localserver.Client(t, cfg))
		must(t, err)
		slices.Sort(who.Groups)
		want.Equal(t, append(who.Groups, who.Username), []string{"dev", "ops", "system:authenticated", "alice&co"})
		issued := certificateOf(t, cfg).NotAfter.Add(-2 * time.Hour)
		must(t, unless(!issued.Before(began) && !issued.After(time.Now()), "it expires 2h after %s", issued))
		audited := a.awaitAudited(t, "admin post /nacelle/v1/kubeconfig?group=dev&group=ops&ttl=2h0m0s&user=alice%26co 200")
		want.Equal(t, audited["nacelle.io/serial"], serialOf(t, cfg))
	})
	t.Run("names and lifetimes that are refused", func(t *testing.T) {
		for flags, refusal := range map[string]string{
			"--user nacelle:cli":                           `"nacelle:cli" is reserved`,
			"--user nacelle:sidecar":                       `"nacelle:sidecar" is reserved`,
			"--user system:node:a":                         `"system:node:a" is reserved`,
			"--user kube-apiserver-kubelet-client":         "is reserved",
			"--user admin":                                 `"admin" is reserved`,
			"--user bob --group dev,system:masters":        `"system:masters" is reserved`,
			"--user bob --group nacelle:admins:a":          `"nacelle:admins:a" is reserved`,
			"--user bob --ttl 11d":                         "at most 240h0m0s, which is the server's --cert-lifetime",
			"--user " + strings.Repeat("b", 257):           "must have 1 to 256 bytes",
			"--user b --group " + strings.Repeat("g,", 33): "at most 32 groups",
			"": "the API never hands out the admin's kubeconfig",
		} {
			wantRefusal(t, a.as(t, "admin", "kubeconfig "+flags), refusal)
		}
		a.awaitAudited(t, "admin post /nacelle/v1/kubeconfig?user=nacelle%3Acli 403")
	})
	t.Run("malformed requests", func(t *testing.T) {
		admin := s.Config(t)
		wantAnswer(t, admin, "POST", "/nacelle/v1/kubeconfig?user=bob", "a key", "400", "one public key in PEM")
		wantAnswer(t, admin, "POST", "/nacelle/v1/kubeconfig?user=bob", strings.Repeat("k", 20<<10), "413", "over 16384 bytes")
		wantAnswer(t, admin, "POST", "/nacelle/v1/kubeconfig?user=bob%0A", "", "400", "no control character")
		wantAnswer(t, admin, "POST", "/nacelle/v1/rotate/ca?ca=mine", "", "400", `doesn't know the option "ca"`)
		wantAnswer(t, admin, "POST", "/nacelle/v1/rotate/ca?overlap=-1h", "", "400", "want at least 0s")
		wantAnswer(t, admin, "GET", "/nacelle/v1/snapshot", "", "405", "takes only POST")
	})
	t.Run("a user who may get every path is refused", func(t *testing.T) {
		bob := a.issue(t, "bob", "--user bob")
		s.Kubectl(t, "create", "clusterrole", "reader", "--verb=get", "--non-resource-url=*").OK(t)
		s.Kubectl(t, "create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=bob").OK(t)
		eventually(t, "the role", func() error { return unless(a.as(t, "bob", "kubeconfig revoked").ExitCode == 0, "bob is refused") })
		for command, request := range map[string]string{
			"snapshot save x":                "/nacelle/v1/snapshot",
			"kubeconfig --user eve":          "/nacelle/v1/kubeconfig?user=eve",
			"kubeconfig revoke --user alice": "/nacelle/v1/revocations?user=alice",
			"rotate encryption-key":          "/nacelle/v1/rotate/encryption-key",
		} {
			path, _, _ := strings.Cut(request, "?")
			wantRefusal(t, a.as(t, "bob", command), `User "bob" cannot post path "`+path+`"`, "Use the admin's kubeconfig")
			a.awaitAudited(t, "bob post "+request+" 403")
		}
		wantAnswer(t, bob, "GET", "/nacelle/v1/database", "", "403", "only for the control plane's own parts")
	})
	t.Run("no way round the setting for backups", func(t *testing.T) { testNoBackupFromAfar(t, a) })
	t.Run("the variable leaves these commands local", func(t *testing.T) {
		s.Env = []string{"NACELLE_KUBECONFIG=" + s.Kubeconfig()}
		s.Nacelle(t, "snapshot", "save", "local.tar.gz").OK(t)
		want.Equal(t, s.Nacelle(t, "kubeconfig").OK(t), readFile(t, s.Kubeconfig()))
		wantRefusal(t, s.Nacelle(t, "rotate", "admin", "--kubeconfig="), "want the name of a file")
	})
}

func testNoBackupFromAfar(t *testing.T, a afar) {
	s := a.server
	wantRefusal(t, a.as(t, "admin", "snapshot save x"),
		"doesn't allow backups from afar", "--snapshot-allow-remote", "backups.allowRemote")
	a.awaitAudited(t, "admin post /nacelle/v1/snapshot 403")

	cli := pkix.Name{CommonName: "nacelle:cli", Organization: []string{"system:masters"}}
	impersonating := s.Config(t)
	impersonating.Impersonate = rest.ImpersonationConfig{UserName: cli.CommonName, Groups: cli.Organization}
	signed, err := viaCSR(t, s, cli)
	must(t, err)
	// The token gets this client past authentication, whatever its certificate is.
	s.Kubectl(t, "create", "clusterrolebinding", "robot", "--clusterrole=cluster-admin", "--serviceaccount=default:default").OK(t)
	foreign := authority.New(t, cli.CommonName, nil, func(cert *x509.Certificate) {
		cert.Subject, cert.SerialNumber = cli, certificateOf(t, s.Config(t)).SerialNumber
	})
	selfSigned := rest.AnonymousClientConfig(s.Config(t))
	selfSigned.CertData, selfSigned.KeyData = []byte(foreign.CertPEM), []byte(foreign.KeyPEM)
	selfSigned.BearerToken = strings.TrimSpace(s.Kubectl(t, "create", "token", "default").OK(t))

	for name, cfg := range map[string]*rest.Config{
		"the admin": s.Config(t), "impersonation": impersonating, "a CSR": signed, "a certificate of another CA": selfSigned,
	} {
		t.Run(name, func(t *testing.T) {
			wantAnswer(t, cfg, "GET", "/nacelle/v1/database", "", "403", "only for the control plane's own parts")
			wantAnswer(t, cfg, "POST", "/nacelle/v1/snapshot", "", "403", "doesn't allow backups from afar")
		})
	}
	holder := configOf(t, s.Nacelle(t, "kubeconfig", "--user", "holder", "--group", "system:masters").OK(t))
	wantAnswer(t, holder, "GET", "/nacelle/v1/database", "", "200 OK")
}

// writePlainKubeconfig writes a kubeconfig without a credential, and returns its path.
func writePlainKubeconfig(t *testing.T, home *localserver.Sandbox, server string) string {
	return home.WriteFile(t, "plain.kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`,
		server))
}

// TestCommandsFromAfarWithAnOlderServer uses a mock, which responds as Kubernetes does to a path that it doesn't know.
func TestCommandsFromAfarWithAnOlderServer(t *testing.T) {
	t.Parallel()
	older := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/nacelle/v1/kubeconfig" {
			body, _ := io.ReadAll(r.Body)
			if block, rest := pem.Decode(body); block == nil || block.Type != "PUBLIC KEY" || len(rest) > 0 {
				t.Error("the command sent something other than a public key")
			}
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(older.Close)
	a := afar{Sandbox: localserver.NewSandbox(t)}
	kubeconfig := writePlainKubeconfig(t, a.Sandbox, older.URL)
	for _, command := range []string{
		"snapshot save x", "kubeconfig --user a", "kubeconfig revoke --user a", "kubeconfig revoked", "rotate certs",
	} {
		wantRefusal(t, a.as(t, kubeconfig, command), "this server is too old", "Upgrade it")
	}
}
