package server

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/reportfile"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// The last two secrets reach the server's own log, which shows that the report removes them.
const (
	plantedInURL     = "planted-password-in-a-url"
	plantedInWebhook = "planted-in-a-webhook-path"
	plantedS3Key     = "planted/s3+secret"
)

// startWithPlantedSecrets starts a verbose server, gives it a secret of every kind, and returns those secrets.
func startWithPlantedSecrets(t *testing.T) (*localserver.Server, []string) {
	// This stands for an S3 service and for a webhook. Like some real services, it repeats a credential in its error.
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write([]byte("<Error><Code>Denied</Code><Message>bad key " + plantedS3Key + "</Message></Error>"))
	}))
	t.Cleanup(mock.Close)
	address := strings.TrimPrefix(mock.URL, "http://")
	s := localserver.New(t, "-v", "5", "--snapshot-interval=1s", "--snapshot-keep=1", "--snapshot-url=s3://backups/acme",
		"--s3-endpoint="+mock.URL, "--s3-region=test", "--s3-unencrypted",
		"--apiserver-arg=service-account-issuer=https://issuer.test/planted-in-an-issuer",
		"--apiserver-arg=service-account-jwks-uri=https://me:"+plantedInURL+"@issuer.test/keys",
		"--apiserver-arg=max-requests-inflight=321")
	s.Args = append(s.Args, "--config", s.WriteFile(t, "config.yaml", "controllerManagerArg: [cluster-name=planted-in-the-file]"))
	s.Env = []string{"AWS_ACCESS_KEY_ID=planted-s3-key-id", "AWS_SECRET_ACCESS_KEY=" + plantedS3Key, "UNRELATED=planted-in-a-variable"}
	s.Start(t)
	admin := s.Admin(t)
	secrets := []string{
		plantedInURL, plantedInWebhook, plantedS3Key, "planted-s3-key-id", "planted-in-an-issuer", "planted-in-the-file",
		"planted-in-a-variable", "planted-in-a-secret", "planted-in-a-configmap", "planted-passphrase", "0123456789abcdef", "PRIVATE KEY",
	}

	createSecret(t, admin, "planted", "planted-in-a-secret")
	createConfigMap(t, admin, "planted", "planted-in-a-configmap")
	token := newToken(t, s)
	issued, err := admin.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "default", &authenticationv1.TokenRequest{}, create)
	must(t, err)
	for _, valid := range []string{token, issued.Status.Token} {
		_, err = whoAmI(t, s.WithToken(t, valid))
		must(t, err)
	}
	if _, err := whoAmI(t, s.WithToken(t, token[:7]+"0123456789abcdef")); !apierrors.IsUnauthorized(err) {
		t.Errorf("a wrong token: got %v", err)
	}
	s.Nacelle(t, "snapshot", "save", s.Path("saved.age"), "--passphrase-file", s.WriteFile(t, "phrase", "planted-passphrase")).OK(t)

	_, err = admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(),
		&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("planted"), Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "planted.example.test", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			FailurePolicy: new(admissionv1.Ignore),
			ClientConfig:  admissionv1.WebhookClientConfig{URL: new("https://" + address + "/" + plantedInWebhook)},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}}}, create)
	must(t, err)
	eventually(t, "the log to have the secrets", func() error {
		object := &corev1.ConfigMap{}
		object.GenerateName = "call-"
		_, err := admin.CoreV1().ConfigMaps("default").Create(t.Context(), object, create)
		must(t, err)
		log := s.Log(t)
		return unless(strings.Contains(log, plantedInWebhook) && strings.Contains(log, plantedS3Key), "it doesn't")
	})

	secrets = append(secrets, token[7:], issued.Status.Token, strings.Split(string(s.Config(t).KeyData), "\n")[1])
	id := decode[map[string]json.RawMessage](t, readFile(t, s.DataDir, "identity.json"))
	secrets = append(secrets, decode[string](t, string(id["snapshotKey"])))
	for _, kind := range []string{"clusterCAs", "frontProxyCAs", "etcdCAs", "serviceAccountKeys", "encryptionKeys"} {
		secret := decode[[]identityKey](t, string(id[kind]))[0].Secret
		if pemLines := strings.Split(secret, "\n"); len(pemLines) > 1 {
			secret = pemLines[1]
		}
		secrets = append(secrets, secret)
	}
	return s, secrets
}

func TestReport(t *testing.T) {
	t.Parallel()
	s, secrets := startWithPlantedSecrets(t)
	local := func() reportfile.Files {
		t.Helper()
		files := reportfile.Unpack(t, s.Nacelle(t, "report", "-").OK(t))
		files.WantNone(t, secrets...)
		return files
	}

	t.Log("The report of a running server has everything but the secrets.")
	path := strings.TrimSpace(s.Nacelle(t, "report").OK(t))
	info, err := os.Stat(s.Path(path))
	must(t, err)
	want.Equal(t, info.Mode(), 0o600)
	files := reportfile.Unpack(t, readFile(t, s.Path(path)))
	files.WantNone(t, secrets...)
	want.Equal(t, files["missing.txt"], "")
	want.Equal(t, decode[statusReport](t, files["server/status.json"]).Storage.QuotaBytes > 0, true)
	files.WantText(t, "command.txt", "Kubernetes v1.")
	files.WantText(t, "machine.txt", "CPUs: ", "Data volume: ")
	files.WantText(t, "server/status.json", "bad key WITHHELD")
	files.WantText(t, "server/settings.txt", "--verbosity=5\n", "--apiserver-arg=max-requests-inflight=321\n",
		"--controller-manager-arg=cluster-name=WITHHELD\n", "AWS_SECRET_ACCESS_KEY=WITHHELD\n")
	files.WantText(t, "server/log.txt", `"Ready"`, "planted.example.test", "/WITHHELD")
	files.WantText(t, "server/metrics.txt", "apiserver_request_total{", "etcd_server_has_leader 1", "nacelle_storage_quota_bytes ")
	files.WantText(t, "server/heap.pprof", "inuse_space", "k8s.io/")
	files.WantText(t, "server/cpu.pprof", "nanoseconds")
	files.WantText(t, "server/goroutines.txt", "lifecycle.Run")
	wantRefusal(t, s.Nacelle(t, "report", path), "file exists", "Name a new file")

	t.Log("From afar, only the admin gets one, and nothing about the machine.")
	files = reportfile.Unpack(t, s.Run(t, "report", "--kubeconfig", s.Kubeconfig(), "-").OK(t))
	files.WantNone(t, secrets...)
	files.WantText(t, "server/log.txt", `"Ready"`)
	files.WantText(t, "missing.txt", "machine.txt")
	want.Equal(t, files["machine.txt"], "")
	monitoring := s.WriteFile(t, "user.kubeconfig", s.Nacelle(t, "kubeconfig", "--user", "jo", "--group", "viewers").OK(t))
	s.Kubectl(t, "create", "clusterrolebinding", "viewers", "--clusterrole=system:monitoring", "--group=viewers").OK(t)
	refused := s.Run(t, "report", "--kubeconfig", monitoring, "refused.tar.gz")
	want.Equal(t, refused.ExitCode, 1)
	wantText(t, refused.Stderr, `User "jo" cannot get path "/nacelle/v1/report"`, "Use the admin's kubeconfig")
	_, err = os.Stat(s.Path("refused.tar.gz"))
	want.Equal(t, os.IsNotExist(err), true)

	t.Log("After a crash it has the log, the settings and the crash report, and lists what is missing.")
	s.Signal(t, syscall.SIGABRT)
	s.Wait(t)
	files = local()
	files.WantText(t, "server/last-exit.txt", "SIGABRT", "goroutine ", "(...)")
	if arguments := regexp.MustCompile(`\(.*0x.*\)\n`).FindString(files["server/last-exit.txt"]); arguments != "" {
		t.Errorf("the crash report has the arguments %s", arguments)
	}
	files.WantText(t, "server/log.txt", `"Ready"`)
	files.WantText(t, "server/settings.txt", "--verbosity=5\n")
	files.WantText(t, "missing.txt", "server/status.json", "server/heap.pprof", "can't reach the server")
	reportfile.Unpack(t, s.Run(t, "report", "--kubeconfig", s.Kubeconfig(), "-").OK(t)).
		WantText(t, "missing.txt", "server/log.txt", "can't reach the server")

	t.Log("The next server remembers the crash. If its profiles are turned off, the report has none.")
	s.Args = []string{"--apiserver-arg=profiling=false"}
	s.Start(t)
	files = local()
	files.WantText(t, "server/last-exit.txt", "The run before", "SIGABRT")
	files.WantText(t, "missing.txt", "server/heap.pprof, server/goroutines.txt, server/cpu.pprof: ", "profiling=false")
	s.Stop(t)
	local().WantText(t, "server/last-exit.txt", "it was asked to stop")

	t.Log("Without any server, it says so.")
	result := s.Run(t, "report", "--data-dir", s.Path("nothing"), "-")
	reportfile.Unpack(t, result.OK(t)).WantText(t, "missing.txt", "no server has run with data directory")
	wantText(t, result.Stderr, "Missing: ")
}
