package server

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

func wantStartRefused(t *testing.T, s *localserver.Server, args []string, want ...string) {
	t.Helper()
	before := fingerprint(t, s.DataDir)
	wantRefusal(t, s.Nacelle(t, append([]string{"server", "--listen", "127.0.0.1:0"}, args...)...), want...)
	wantUnchanged(t, s.DataDir, before)
}

// TestBadInput checks that bad settings and damaged data stop the start with a clear message, and change nothing.
func TestBadInput(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	createSecret(t, s.Admin(t), "kept", "value")
	t.Run("a data directory in use", func(t *testing.T) {
		// The first server is frozen and writes nothing, so any change would be the second server's.
		s.Freeze(t)
		defer s.Signal(t, syscall.SIGCONT)
		wantStartRefused(t, s, nil, "in use by another nacelle server", "--data-dir")
	})
	s.Stop(t)
	t.Run("settings", func(t *testing.T) { testBadSettings(t, s) })
	t.Run("data", func(t *testing.T) { testBadData(t, s) })
	t.Run("the cluster still works", func(t *testing.T) {
		s.Address = "127.0.0.1:0"
		s.Start(t)
		secret, err := s.Admin(t).CoreV1().Secrets("default").Get(t.Context(), "kept", get)
		must(t, err)
		wantText(t, string(secret.Data["key"]), "value")
	})
}

func testBadSettings(t *testing.T, s *localserver.Server) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	s.WriteFile(t, "unknown.yaml", "# ours\nserviceCidr: 10.96.0.0/12\n")
	s.WriteFile(t, "large.yaml", strings.Repeat("# padding\n", 110_000))
	s.WriteFile(t, "nonsense", "kind: Nonsense\n")
	s.WriteFile(t, "admission.yaml", `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration: {apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: strict}}`)
	s.WriteFile(t, "plugin.yaml", `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{plugins: {filter: {enabled: [{name: NoSuch}]}}}]`)
	for args, want := range map[string][]string{
		"--listen " + taken.Addr().String(): {"the port is in use", "--listen"},
		"--endpoint http://cp.test":         {"only HTTPS", "use https://"},
		"--service-cidr 10.96.0.0":          {"not a CIDR", "write it like"},
		"--pod-cidr 10.244.0.1/16":          {"did you mean 10.244.0.0/16"},
		"--pod-cidr 10.0.0.0/8":             {"overlaps", "separate ranges"},
		"--service-cidr 10.50.0.0/16":       {"was made with 10.96.0.0/12", "Remove the setting"},
		"--pod-cidr 10.50.0.0/16":           {"can only be widened", "Remove the setting"},
		"--config unknown.yaml":             {"line 2", `unknown key "serviceCidr"`, "did you mean serviceCIDR?"},
		"--config large.yaml":               {"1 MiB", "check that it is the right file"},
		"--config absent.yaml":              {"--config", "no such file"},
		"--verbosity 9 --cert-lifetime 1s":  {"from 0 to 5", "at least 1m"},

		"--apiserver-arg no-such=1":                                          {`--apiserver-arg: unknown flag "no-such"`, "spelling"},
		"--controller-manager-arg no-such=1":                                 {`--controller-manager-arg: unknown flag "no-such"`},
		"--scheduler-arg no-such=1":                                          {`--scheduler-arg: unknown flag "no-such"`},
		"--etcd-arg no-such=1":                                               {`--etcd-arg: unknown flag "no-such"`},
		"--apiserver-arg secure-port=1":                                      {"can't be set: use --listen"},
		"--apiserver-arg authorization_mode=AlwaysAllow":                     {"authorization-mode can't be set"},
		"--controller-manager-arg leader-elect":                              {"leader-elect can't be set"},
		"--etcd-arg unsafe-no-fsync":                                         {"it can lose data"},
		"--apiserver-arg max-requests-inflight=many":                         {"--apiserver-arg", "max-requests-inflight"},
		"--apiserver-arg feature-gates=NoSuch=true":                          {"unrecognized feature gate: NoSuch"},
		"--apiserver-arg enable-admission-plugins=NoSuch":                    {"--apiserver-arg", `"NoSuch" is unknown`},
		"--apiserver-arg disable-admission-plugins=NodeRestriction":          {"--apiserver-arg", "NodeRestriction"},
		"--apiserver-arg runtime-config=nosuch/v1=true":                      {"--apiserver-arg", "nosuch"},
		"--apiserver-arg tls-min-version=1.3":                                {"--apiserver-arg", "1.3"},
		"--apiserver-arg tls-cipher-suites=NoSuch":                           {"--apiserver-arg", "NoSuch"},
		"--apiserver-arg audit-policy-file=absent":                           {"--apiserver-arg: audit-policy-file", "no such file"},
		"--apiserver-arg audit-policy-file=nonsense":                         {"--apiserver-arg: audit-policy-file"},
		"--apiserver-arg audit-log-path=nonsense/audit.log":                  {"--apiserver-arg: audit-log-path", "not a directory"},
		"--apiserver-arg authentication-config=absent":                       {"--apiserver-arg: authentication-config", "no such file"},
		"--apiserver-arg authentication-config=nonsense":                     {"--apiserver-arg", "authentication"},
		"--apiserver-arg admission-control-config-file=absent":               {"--apiserver-arg", "absent"},
		"--apiserver-arg token-auth-file=absent":                             {"--apiserver-arg: token-auth-file", "no such file"},
		"--controller-manager-arg controllers=*,-bootstrapsigner":            {"can't be switched off"},
		"--scheduler-arg config=absent":                                      {"--scheduler-arg", "no such file"},
		"--etcd-arg heartbeat-interval=5000 --etcd-arg election-timeout=100": {"--etcd-arg", "election-timeout"},

		"--scheduler-arg config=plugin.yaml":                 {"--scheduler-arg", `"NoSuch" does not exist`},
		"--scheduler-arg kube-api-burst=0":                   {"--scheduler-arg", "want at least 1"},
		"--controller-manager-arg kube-api-burst=0":          {"--controller-manager-arg", "want at least 1"},
		"--apiserver-arg tls-sni-cert-key=absent,absent":     {"--apiserver-arg: tls-sni-cert-key", "no such file"},
		"--apiserver-arg token-auth-file=nonsense":           {"--apiserver-arg: token-auth-file", "3 columns"},
		"--apiserver-arg audit-webhook-config-file=nonsense": {"--apiserver-arg: audit-webhook-config-file", "Nonsense"},
		"--apiserver-arg tracing-config-file=nonsense":       {"--apiserver-arg: tracing-config-file"},

		"--apiserver-arg admission-control-config-file=admission.yaml": {
			"admission-control-config-file: PodSecurity", "defaults.enforce",
		},
		"--apiserver-arg feature-gates=CoordinatedLeaderElection=true":          {"needs its API", "runtime-config"},
		"--controller-manager-arg pv-recycler-pod-template-filepath-nfs=absent": {"pv-recycler-pod-template-filepath-nfs", "no such file"},
	} {
		t.Run(args, func(t *testing.T) { wantStartRefused(t, s, strings.Fields(args), want...) })
	}
}

func testBadData(t *testing.T, s *localserver.Server) {
	// Each kind of damage is undone when its test ends.
	type damage func(t *testing.T, path string)
	hide := func(t *testing.T, path string) {
		must(t, os.Rename(path, s.Path("hidden")))
		t.Cleanup(func() { must(t, os.Rename(s.Path("hidden"), path)) })
	}
	chmod := func(mode fs.FileMode) damage {
		return func(t *testing.T, path string) {
			info, err := os.Stat(path)
			must(t, errors.Join(err, os.Chmod(path, mode)))
			t.Cleanup(func() { must(t, os.Chmod(path, info.Mode())) })
		}
	}
	replace := func(old, with string) damage {
		return func(t *testing.T, path string) {
			original := readFile(t, path)
			must(t, os.WriteFile(path, []byte(strings.Replace(original, old, with, 1)), 0o600))
			t.Cleanup(func() { must(t, os.WriteFile(path, []byte(original), 0o600)) })
		}
	}
	own, next := minorVersion(t, 0), minorVersion(t, 1)
	for _, test := range []struct {
		name, file string
		damage     damage
		cause, fix string
	}{
		{"unwritable", ".", chmod(0o500), "is not writable", "Give user"},
		{"unwritable certificates", "run", chmod(0o500), "run: permission denied", "Give user"},
		{"unwritable database", "etcd/member/snap/db", chmod(0o400), "db: permission denied", "Give user"},
		{"unreadable identity", "identity.json", chmod(0), "identity.json: permission denied", "Give user"},
		{"newer format", "format.json", replace(`"format": 1`, `"format": 99`), "has format 99", "Run the newer Nacelle"},
		{"newer Kubernetes", "format.json", replace("v"+own, "v"+next), "written by Kubernetes v" + next, "Run a Nacelle with"},
		{"newer identity", "identity.json", replace(`"format": 1`, `"format": 99`), "has format 99", "run the newer Nacelle"},
		{"damaged identity", "identity.json", replace("{", ""), "damaged", "backup"},
		{"another identity", "identity.json", replace(`"id": "`, `"id": "x`), "belongs to identity", "Restore"},
		{"no identity", "identity.json", hide, "identity is missing", "Restore"},
		{"no format file", "format.json", hide, "no format.json", "Restore"},
		{"no etcd data", "etcd", hide, "etcd data is missing", "Restore"},
		{"no etcd log", "etcd/member/wal", hide, "etcd data is missing", "Restore"},
		{"no etcd database", "etcd/member/snap/db", hide, "etcd data is missing", "Restore"},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.damage(t, filepath.Join(s.DataDir, test.file))
			wantStartRefused(t, s, nil, test.cause, test.fix)
		})
	}
}

func TestBadInputMakesNoCluster(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	must(t, os.Mkdir(s.DataDir, 0o700))
	s.Own(t, s.DataDir)
	for args, want := range map[string]string{
		"--service-cidr 10.0.0.0/16 --pod-cidr 10.0.0.0/12": "overlaps",
		"--service-cidr 10.0.0.0/16 --pod-cidr fd00::/56":   "the same IP families",
		"--pod-cidr 10.244.0.0/28":                          "can't be cut into a /24",
		"--apiserver-arg audit-policy-file=absent":          "no such file",
	} {
		t.Run(args, func(t *testing.T) { wantStartRefused(t, s, strings.Fields(args), want) })
	}
}
