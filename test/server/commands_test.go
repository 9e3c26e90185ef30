package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

type statusReport struct {
	Healthy           bool
	KubernetesVersion string
	Components        []struct{ Name string }
	Credentials       []struct{ Expires time.Time }
	Storage           struct{ UsedBytes, QuotaBytes int64 }
}

func TestStatusAndKubeconfig(t *testing.T) {
	t.Parallel()
	embedded := upstream.Kubernetes(t).Version
	s := localserver.Start(t, "--storage-quota", "64Mi")
	t.Run("status", func(t *testing.T) {
		wantText(t, s.Nacelle(t, "status").OK(t), ": healthy", "etcd", "apiserver",
			"scheduler", "controller-manager", "sidecar", "of 64 MiB")
	})
	t.Run("status as JSON, through --kubeconfig", func(t *testing.T) {
		report := decode[statusReport](t, s.Run(t, "status", "-o", "json", "--kubeconfig", s.Kubeconfig()).OK(t))
		if !report.Healthy || report.KubernetesVersion != embedded || len(report.Components) < 5 || len(report.Credentials) == 0 ||
			report.Storage.UsedBytes == 0 || report.Storage.QuotaBytes != 64<<20 {
			t.Errorf("got %+v", report)
		}
	})
	t.Run("status by the server's config file", func(t *testing.T) {
		s.Run(t, "status", "--config", s.WriteFile(t, "server.yaml", "storageQuota: 64Mi\ndataDir: "+s.DataDir)).OK(t)
	})
	t.Run("status needs permission", func(t *testing.T) {
		path := s.WriteFile(t, "bob", s.Nacelle(t, "kubeconfig", "--user", "bob").OK(t))
		wantRefusal(t, s.Run(t, "status", "--kubeconfig", path), `"bob" cannot get`, "admin's kubeconfig")
	})
	t.Run("the admin's kubeconfig", func(t *testing.T) {
		if s.Nacelle(t, "kubeconfig").OK(t) != readFile(t, s.Kubeconfig()) {
			t.Error("the output is not admin.kubeconfig")
		}
		who, err := whoAmI(t, s.Admin(t))
		must(t, err)
		if slices.Contains(who.Groups, "system:masters") {
			t.Error("the admin is in system:masters, which RBAC can't revoke")
		}
	})
	t.Run("a user's kubeconfig", func(t *testing.T) {
		began := time.Now().Truncate(time.Second)
		kubeconfig := s.Nacelle(t, "kubeconfig", "--user", "alice", "--group", "dev,ops", "--ttl", "2h").OK(t)
		cfg, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
		must(t, err)
		alice := localserver.Client(t, cfg)
		who, err := whoAmI(t, alice)
		must(t, err)
		slices.Sort(who.Groups)
		if who.Username != "alice" || !slices.Equal(who.Groups, []string{"dev", "ops", "system:authenticated"}) {
			t.Errorf("got %+v", who)
		}
		certs, err := certutil.ParseCertsPEM(cfg.CertData)
		must(t, err)
		if issued := certs[0].NotAfter.Add(-2 * time.Hour); issued.Before(began) || issued.After(time.Now()) {
			t.Errorf("expires at %s, want in 2h", certs[0].NotAfter)
		}
		_, err = alice.CoreV1().Pods("default").List(t.Context(), list)
		wantForbidden(t, err, `User "alice" cannot list`)
	})
	t.Run("status when the server is down", func(t *testing.T) {
		s.Stop(t)
		wantRefusal(t, s.Nacelle(t, "status"), "can't reach the server", "`nacelle server` runs")
		wantRefusal(t, s.Run(t, "status", "--kubeconfig", s.Kubeconfig()), "can't reach the server", "--kubeconfig")
	})
}

func TestCommandsWithoutAServer(t *testing.T) {
	t.Parallel()
	embedded := upstream.Kubernetes(t).Version
	home := localserver.NewSandbox(t)
	t.Run("version", func(t *testing.T) {
		wantText(t, home.Run(t, "version").OK(t), "Kubernetes "+embedded, "etcd v3.7.4")
		versions := decode[map[string]string](t, home.Run(t, "version", "-o", "json").OK(t))
		if versions["kubernetes"] != embedded || versions["nacelle"] == "" {
			t.Errorf("got %v", versions)
		}
	})
	t.Run("completion", func(t *testing.T) {
		for _, shell := range []string{"bash", "zsh", "fish"} {
			wantText(t, home.Run(t, "completion", shell).OK(t), shell+" completion", "for nacelle")
		}
		wantText(t, home.Run(t, "__complete", "server", "--serv").OK(t), "--service-cidr")
	})
	for args, want := range map[string]string{
		"status":                        "no server has run with data directory " + home.Path(".local/share/nacelle"),
		"status --kubeconfig absent":    "--kubeconfig",
		"status -o yaml":                "want one of text, json",
		"kubeconfig":                    "no server has run",
		"kubeconfig --group dev":        "need --user",
		"token create --ttl soon":       "want a duration",
		"token create --print yaml":     "want one of join, kubeadm, cloud-init, script, token",
		"token delete":                  "nacelle token list",
		"token craete":                  "unknown command",
		"completion bsh":                "unknown command",
		"sever":                         "did you mean server?",
		"server --no-such-flag":         "unknown flag: --no-such-flag; see `nacelle server --help`",
		"server --listen 127.0.0.1:0 x": "takes only flags",
	} {
		t.Run(args, func(t *testing.T) { wantRefusal(t, home.Run(t, strings.Fields(args)...), want) })
	}
}
