package server

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/removedapi"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type rehearsalOutcome struct {
	Passed  bool
	Problem string
	Steps   []struct {
		ServedKubernetesVersion string
		Objects                 int
	}
	UpgradeCheck upgradeReport
	Notes        []string
}

func (o rehearsalOutcome) served() (versions []string) {
	for _, step := range o.Steps {
		versions = append(versions, step.ServedKubernetesVersion)
	}
	return versions
}

// rehearse returns the outcome of `nacelle upgrade rehearse`, and checks that the exit code agrees with it.
func rehearse(t *testing.T, s *localserver.Server, backup string, args ...string) rehearsalOutcome {
	t.Helper()
	result := s.Nacelle(t, append([]string{"upgrade", "rehearse", backup, "-o", "json"}, args...)...)
	must(t, unless(result.Stdout != "", "no outcome: %s", result.Stderr))
	outcome := decode[rehearsalOutcome](t, result.Stdout)
	want.Equal(t, result.ExitCode == 0, outcome.Passed)
	left, err := filepath.Glob(s.Path("nacelle-verify-*"))
	want.NoError(t, err)
	want.Equal(t, left, nil)
	return outcome
}

// countConnections listens until the test ends, and counts the connections. It closes each at once.
func countConnections(t *testing.T, network, address string) (string, *atomic.Int64) {
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	var count atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			count.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), &count
}

func TestARehearsalWithTheServersFlagsReachesNothing(t *testing.T) {
	t.Parallel()
	former, next := minorVersion(t, -1), minorVersion(t, 0)
	s := localserver.New(t)
	services := map[string]*atomic.Int64{}
	service := func(name string) (address string) {
		address, services[name] = countConnections(t, "tcp", "127.0.0.1:0")
		return address
	}
	webhook := func(name string) string {
		return s.WriteFile(t, name, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, users: [{name: u, user: {}}],
  clusters: [{name: c, cluster: {server: "https://%s"}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`, service(name)))
	}
	must(t, os.Mkdir(s.Path("logs"), 0o700))
	s.Own(t, s.Path("logs"))
	s.Env = []string{"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret", "NACELLE_S3_ENDPOINT=http://" + service("s3")}
	s.Args = []string{
		"--kubernetes-version", former, "--tunnel=false",
		"--snapshot-interval=1s", "--snapshot-url=s3://bucket/tenant", "--s3-region=test", "--s3-unencrypted",
		"--etcd-arg=enable-distributed-tracing", "--etcd-arg=distributed-tracing-sampling-rate=1000000",
		"--etcd-arg=distributed-tracing-address=" + service("etcd tracing"),
		"--etcd-arg=data-dir=" + filepath.Join(s.DataDir, "etcd"), // a reserved flag that repeats the server's own value
	}
	for _, arg := range []string{
		"audit-policy-file=" + s.WriteFile(t, "policy", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}]"),
		"audit-log-path=" + s.Path("logs/audit.log"),
		"audit-webhook-config-file=" + webhook("audit"), "audit-webhook-batch-max-wait=100ms",
		"authentication-token-webhook-config-file=" + webhook("authentication"),
		"authorization-mode=Node,RBAC,Webhook", "authorization-webhook-config-file=" + webhook("authorization"),
		"oidc-issuer-url=https://" + service("oidc"), "oidc-client-id=kubernetes",
		"tracing-config-file=" + s.WriteFile(t, "tracing", "apiVersion: apiserver.config.k8s.io/v1\nkind: TracingConfiguration\n"+
			"samplingRatePerMillion: 1000000\nendpoint: "+service("tracing")),
		"enable-admission-plugins=ValidatingAdmissionWebhook",
	} {
		s.Args = append(s.Args, "--apiserver-arg="+arg)
	}
	s.Start(t)
	createSecret(t, s.Admin(t), "kept", "value")
	webhookCalls := installWebhooks(t, s.Admin(t))

	t.Log("The server itself does call each of these.")
	for _, client := range []kubernetes.Interface{s.WithToken(t, "unknown"), s.WithToken(t, newToken(t, s))} {
		go client.CoreV1().Secrets("default").List(t.Context(), list) //nolint:errcheck // it is refused after the webhook's retries
	}
	for name, connections := range services {
		eventually(t, "a connection to "+name, func() error { return unless(connections.Load() > 0, "there is none") })
	}
	s.Nacelle(t, "snapshot", "save", "backup.tar.gz").OK(t)
	s.Kill(t)
	data, logs := fingerprint(t, s.DataDir), fingerprint(t, s.Path("logs"))
	counts := func() map[string]int64 {
		all := map[string]int64{"admission and conversion": webhookCalls()}
		for name, connections := range services {
			all[name] = connections.Load()
		}
		return all
	}
	// With this mode, every request fails while the audit webhook can't be reached.
	args := append(slices.Clone(s.Args), "--apiserver-arg=audit-webhook-mode=blocking-strict")
	want.Equal(t, rehearse(t, s, "backup.tar.gz", "--etcd-arg=no-such-flag=1").Passed, false) // also lets the listeners catch up
	before := counts()

	outcome := rehearse(t, s, "backup.tar.gz", args...)
	want.Equal(t, outcome.Problem, "")
	want.Equal(t, outcome.served(), []string{former, next})
	want.Equal(t, outcome.Steps[0].Objects > 100 && outcome.Steps[1].Objects > 100, true)
	want.Equal(t, outcome.Notes, []string{})
	want.Equal(t, counts(), before)
	wantUnchanged(t, s.DataDir, data)
	wantUnchanged(t, s.Path("logs"), logs)
}

func TestARehearsalFailsForWhatWouldBreakTheUpgrade(t *testing.T) {
	t.Parallel()
	api := removedapi.Latest(t)
	served, next := minorVersion(t, api.Offset-1), minorVersion(t, api.Offset)
	enabled := "--apiserver-arg=runtime-config=" + api.GroupVersion + "=true"
	s := localserver.Start(t, "--kubernetes-version", served, "--tunnel=false", enabled)
	createNodeWith(t, s, "fitting", minorVersion(t, api.Offset-3), "containerd://2.1.0")
	createNodeWith(t, s, "old", minorVersion(t, api.Offset-4), "containerd://2.1.0")
	installWebhooks(t, s.Admin(t))
	awaitBlocking(t, s, []string{"kubelet/old"})
	s.Nacelle(t, "snapshot", "save", "uncalled.tar.gz").OK(t)
	getRaw(t, s.Admin(t), api.Path())
	s.Restart(t) // it saves the record of calls
	live := checkUpgrade(t, s).blocking()
	want.Equal(t, live, []string{api.FindingID(), "kubelet/old"})
	s.Nacelle(t, "snapshot", "save", "called.tar.gz").OK(t)
	s.Kill(t)

	t.Log("The copy has the findings of the live cluster.")
	blocked := rehearse(t, s, "called.tar.gz", enabled)
	want.Equal(t, blocked.UpgradeCheck.blocking(), live)
	want.Equal(t, blocked.served(), []string{served})
	wantText(t, blocked.Problem, "Kubernetes "+next+" is blocked by "+strings.Join(live, ", "), "upgrade the node")

	t.Log("The copy's own reads of the removed API are no finding, and others can be ignored.")
	text := s.Nacelle(t, "upgrade", "rehearse", "uncalled.tar.gz", enabled, "--ignore=kubelet").OK(t)
	wantText(t, text, "Serving Kubernetes "+served, "kubelet/old (ignored: on request)", "Serving Kubernetes "+next, "rehearsal passed")

	t.Log("Each component's flags count.")
	for arg, problem := range map[string]string{
		"--etcd-arg=no-such-flag=1":                        `--etcd-arg: unknown flag "no-such-flag"`,
		"--controller-manager-arg=controllers=no-such-one": "no-such-one",
		"--scheduler-arg=config=" + s.Path("absent"):       "serves Kubernetes " + served + ": --scheduler-arg",
	} {
		outcome := rehearse(t, s, "uncalled.tar.gz", arg)
		wantText(t, outcome.Problem, problem)
		wantText(t, strings.Join(outcome.Notes, "\n"), "had flags that the copy lacked", api.GroupVersion)
	}

	t.Log("So does an object that can't be read.")
	files := unpack(t, readFile(t, s.Path("uncalled.tar.gz")))
	broken := s.WriteFile(t, "broken", files.with("etcd.snapshot", rehashed(replacing(`"size":"large"`, `"size":!large"`))).pack(t))
	wantText(t, rehearse(t, s, broken, enabled).Problem, "can't read the backup's widgets.example.com")
	wantRefusal(t, s.Nacelle(t, "upgrade", "rehearse", s.WriteFile(t, "text", "no backup")), "not a Nacelle backup")
}

func TestARehearsalNamesAGateThatTheNextVersionLocks(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	backup := s.WriteFile(t, "first-release.tar.gz", fixtureBackup(t, s.Sandbox).pack(t))
	setting := newlyLockedGate(t)
	name, _, _ := strings.Cut(setting, "=")
	outcome := rehearse(t, s, backup, "--scheduler-arg=feature-gates="+setting)
	want.Equal(t, outcome.served(), []string{minorVersion(t, -1)})
	wantText(t, outcome.Problem, "flag/feature-gates", name, "locked")
}
