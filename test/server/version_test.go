package server

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// minorVersion returns the minor version that is offset from the embedded one, such as "1.36".
func minorVersion(t *testing.T, offset int) string {
	return upstream.Kubernetes(t).Minor(offset)
}

// hasMinor reports whether the embedded Kubernetes is at least that minor version.
func hasMinor(t *testing.T, minor string) bool {
	return utilversion.MustParse(minorVersion(t, 0)).AtLeast(utilversion.MustParse(minor))
}

// wantServed checks each place that names the served version.
func wantServed(t *testing.T, s *localserver.Server, minor string) {
	t.Helper()
	admin := s.Admin(t)
	want.Equal(t, "1."+decode[struct{ EmulationMinor string }](t, getRaw(t, admin, "/version")).EmulationMinor, minor)
	awaitStatus(t, s, "health", says(`"healthy": true`), "-o", "json")
	report := decode[struct{ KubernetesVersion, ServedKubernetesVersion string }](t, s.Nacelle(t, "status", "-o", "json").OK(t))
	want.Equal(t, report.KubernetesVersion, upstream.Kubernetes(t).Version)
	want.Equal(t, report.ServedKubernetesVersion, minor)
	wantText(t, awaitConfigMap(t, admin, "kube-system", "kubeadm-config")["ClusterConfiguration"], "kubernetesVersion: v"+minor+".")
}

func TestTheServedVersionIsRememberedAndRisesByOne(t *testing.T) {
	t.Parallel()
	serving := func(offset int) []string { return []string{"--kubernetes-version", minorVersion(t, offset)} }
	const noDNS = "--dns=false" // the node runs no pods, so CoreDNS would make the status unhealthy
	s := localserver.Start(t, append(serving(-3), noDNS)...)
	wantServed(t, s, minorVersion(t, -3))
	wantText(t, s.Nacelle(t, "status").OK(t), " serving "+minorVersion(t, -3)+": healthy")
	createSecret(t, s.Admin(t), "kept", "from the oldest version")
	createNode(t, s.Admin(t), "node")
	wantDeploymentScheduled(t, s.Admin(t), "first")
	restartWith := func(args ...string) {
		s.Stop(t)
		s.Args = append([]string{noDNS}, args...)
		s.Start(t)
	}
	upgradeBackups := func() []string {
		found, err := filepath.Glob(filepath.Join(s.DataDir, "snapshots", "upgrade-*"))
		must(t, err)
		return found
	}

	restartWith()
	wantServed(t, s, minorVersion(t, -3))
	want.Equal(t, upgradeBackups(), nil)
	s.Stop(t)
	wantStartRefused(t, s, serving(-1), "rises by one at a time", "Set it to "+minorVersion(t, -2)+" first")
	wantStartRefused(t, s, serving(-4), "--kubernetes-version", "want a minor version from "+minorVersion(t, -3))
	wantStartRefused(t, s, []string{"--scheduler-arg=emulated-version=" + minorVersion(t, -2)}, "use only --kubernetes-version")
	s.Start(t)

	var beforeLastRise string
	for offset := -2; offset <= 0; offset++ {
		restartWith(serving(offset)...)
		wantServed(t, s, minorVersion(t, offset))
		wantSecret(t, s.Admin(t), "kept", "from the oldest version")
		wantDeploymentScheduled(t, s.Admin(t), fmt.Sprint("at", -offset))
		backups := upgradeBackups()
		beforeLastRise = backups[len(backups)-1]
		wantText(t, s.Nacelle(t, "snapshot", "verify", beforeLastRise).OK(t), "Kubernetes v"+minorVersion(t, offset-1)+".0.")
	}
	s.Stop(t)
	wantStartRefused(t, s, serving(-1), "never falls", "restore a backup")

	s.Nacelle(t, "snapshot", "restore", "--force", beforeLastRise).OK(t)
	s.Args = []string{noDNS}
	s.Start(t)
	wantServed(t, s, minorVersion(t, -1))
	wantSecret(t, s.Admin(t), "kept", "from the oldest version")
}

// With one binary, the former one is this one too. So the test checks what an older one decides by: the manifests.
func TestTheFirstStepOfAnUpgradeCanBeUndone(t *testing.T) {
	t.Parallel()
	former := "v" + minorVersion(t, -1) + ".8"
	s := localserver.Start(t, "--kubernetes-version", minorVersion(t, -1))
	manifest := filepath.Join(s.DataDir, "format.json")
	// This leaves the manifest as a binary of the former version does, on which the version was never set.
	runFormer := func() {
		s.Stop(t)
		editFile(t, manifest, func(text string) string {
			text = regexp.MustCompile(`"(chosen|embedded)KubernetesVersion".*`).ReplaceAllString(text, "")
			return regexp.MustCompile(`"kubernetesVersion": ".*"`).ReplaceAllString(text, `"kubernetesVersion": "`+former+`"`)
		})
	}
	for _, round := range []string{"first", "second"} {
		runFormer()
		s.Start(t)
		createSecret(t, s.Admin(t), round, "written in the first step")
		s.Kill(t)
		written := decode[struct {
			Format            int
			KubernetesVersion string
		}](t, readFile(t, manifest))
		want.Equal(t, written.Format, 1)
		want.Equal(t, written.KubernetesVersion, "v"+minorVersion(t, -1)+".0")
		s.Start(t)
	}
	wantServed(t, s, minorVersion(t, -1))
	wantSecret(t, s.Admin(t), "first", "written in the first step")
	wantSecret(t, s.Admin(t), "second", "written in the first step")
}

func TestABackupThatIsTooOldToFollowTheBinaryKeepsItsVersion(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--kubernetes-version", minorVersion(t, -2))
	createSecret(t, s.Admin(t), "kept", "from an old backup")
	s.Nacelle(t, "snapshot", "save", s.Path("chosen.tar.gz")).OK(t)
	s.Stop(t)
	// This makes it the backup of a binary of that version, on which the version was never set.
	files := unpack(t, readFile(t, s.Path("chosen.tar.gz"))).with("manifest.json", func(manifest string) string {
		wantText(t, manifest, `"chosenKubernetesVersion": "`+minorVersion(t, -2))
		return regexp.MustCompile(`"(chosen|embedded)KubernetesVersion".*`).ReplaceAllString(manifest, "")
	})
	restored := s.Nacelle(t, "snapshot", "restore", "--force", s.WriteFile(t, "old.tar.gz", files.pack(t)))
	restored.OK(t)
	wantText(t, restored.Stderr, "will serve Kubernetes "+minorVersion(t, -2))
	s.Args = nil
	s.Start(t)
	wantServed(t, s, minorVersion(t, -2))
	wantSecret(t, s.Admin(t), "kept", "from an old backup")
}

func TestNoKubeletIsNewerThanTheServedVersion(t *testing.T) {
	t.Parallel()
	served := minorVersion(t, -1)
	s := localserver.Start(t, "--kubernetes-version", served)
	token := newToken(t, s)
	join := s.Run(t, "join", s.Address, "--token", token, "--ca-hash", caHash(t, s), "--node-name=w", "--cri-socket", s.Path("absent"))
	wantText(t, join.Stderr, "preflight version: ", "with a v"+served+" control plane")

	worker, refusal := s.WithToken(t, token), "the cluster serves Kubernetes "+served
	wantText(t, decode[struct{ Refusal string }](t, getRaw(t, worker, "/nacelle/v1/binary-info")).Refusal, refusal)
	exchange{method: "GET", path: "/nacelle/v1/binary", want: "^409.*" + refusal}.check(t, worker)

	for name, offset := range map[string]int{"fitting": -1, "newer": 0} {
		createNode(t, s.Admin(t), name)
		patch := fmt.Appendf(nil, `{"status": {"nodeInfo": {"kubeletVersion": "v%s.9"}}}`, minorVersion(t, offset))
		_, err := s.Admin(t).CoreV1().Nodes().PatchStatus(t.Context(), name, patch)
		must(t, err)
	}
	awaitStatus(t, s, "the warning", says("or install older ones. Affected: newer\n"))
}

// Before Kubernetes 1.37, upstream resolves a webhook's Service at a later point.
func TestAWebhookMayBeTheAPIItself(t *testing.T) {
	t.Parallel()
	notFound := "could not find the requested resource"
	if hasMinor(t, "1.38") {
		notFound = "404 page not found"
	}
	for _, offset := range []int{-1, 0} {
		admin := localserver.Start(t, "--kubernetes-version", minorVersion(t, offset)).Admin(t)
		exchange{
			method: "POST", path: "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", want: "^201",
			body: `{metadata: {name: own}, webhooks: [{name: own.example.test, sideEffects: None, admissionReviewVersions: [v1],
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [podtemplates]}],
  clientConfig: {service: {namespace: default, name: kubernetes, path: /apis/absent.test/v1/reviews}}}]}`,
		}.check(t, admin)
		template := &corev1.PodTemplate{ObjectMeta: named("any"), Template: corev1.PodTemplateSpec{Spec: podSpec()}}
		eventually(t, "the API's own answer", func() error {
			_, err := admin.CoreV1().PodTemplates("default").Create(t.Context(), template, metav1.CreateOptions{DryRun: []string{"All"}})
			return unless(strings.Contains(fmt.Sprint(err), notFound), "got %w", err)
		})
	}
}
