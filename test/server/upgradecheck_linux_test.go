package server

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	policyv1beta1 "k8s.io/api/policy/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	_ "k8s.io/kubernetes/pkg/features" // registers the feature gates

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/removedapi"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type upgradeReport struct {
	ServedKubernetesVersion, NextKubernetesVersion string
	APICallsSince                                  time.Time
	Findings                                       []struct{ ID, Message, Ignored string }
	Notes                                          []string
}

// blocking returns the IDs of the findings that are not ignored.
func (r upgradeReport) blocking() (ids []string) {
	for _, finding := range r.Findings {
		if finding.Ignored == "" {
			ids = append(ids, finding.ID)
		}
	}
	return ids
}

// readCheck returns the report of `nacelle upgrade check -o json`, and checks that the exit code agrees with it.
func readCheck(t *testing.T, result localserver.Result) upgradeReport {
	t.Helper()
	must(t, unless(result.Stdout != "", "no report: %s", result.Stderr))
	report := decode[upgradeReport](t, result.Stdout)
	want.Equal(t, result.ExitCode, min(len(report.blocking()), 1))
	return report
}

func checkUpgrade(t *testing.T, s *localserver.Server, args ...string) upgradeReport {
	t.Helper()
	return readCheck(t, s.Nacelle(t, append([]string{"upgrade", "check", "-o", "json"}, args...)...))
}

func awaitBlocking(t *testing.T, s *localserver.Server, wanted []string, args ...string) {
	t.Helper()
	eventually(t, "the findings", func() error {
		found := checkUpgrade(t, s, args...).blocking()
		return unless(slices.Equal(found, wanted), "got %v, want %v", found, wanted)
	})
}

func createNodeWith(t *testing.T, s *localserver.Server, name, kubeletMinor, containerRuntime string) {
	t.Helper()
	createNode(t, s.Admin(t), name)
	patch := fmt.Appendf(nil, `{"status": {"nodeInfo": {"kubeletVersion": "v%s.9", "containerRuntimeVersion": %q}}}`,
		kubeletMinor, containerRuntime)
	_, err := s.Admin(t).CoreV1().Nodes().PatchStatus(t.Context(), name, patch)
	must(t, err)
}

// withoutCheck returns a kubeconfig for a proxy on loopback, behind which the server seems to have no upgrade check.
func withoutCheck(t *testing.T, s *localserver.Server) string {
	t.Helper()
	target, err := url.Parse(s.Config(t).Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(s.Config(t))
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.Handle("/nacelle/v1/upgrade-check", http.NotFoundHandler())
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	return s.WriteFile(t, "older.kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {}}], contexts: [{name: c, context: {cluster: c, user: u}}]}`,
		front.URL))
}

func TestUpgradeCheckNamesRemovedAPIsAndOldNodes(t *testing.T) {
	t.Parallel()
	api := removedapi.Latest(t)
	served, next := minorVersion(t, api.Offset-1), minorVersion(t, api.Offset)
	s := localserver.Start(t, "--kubernetes-version", served, "--apiserver-arg=runtime-config="+api.GroupVersion+"=true")
	first := checkUpgrade(t, s)
	want.Equal(t, []string{first.ServedKubernetesVersion, first.NextKubernetesVersion}, []string{served, next})
	want.Equal(t, len(first.Findings)+len(first.Notes), 0)

	t.Log("A call that is refused does not count. The report is only for admins.")
	worker := s.WithToken(t, newToken(t, s))
	exchange{method: "GET", path: api.Path(), want: "^403"}.check(t, worker)
	exchange{method: "GET", path: "/nacelle/v1/upgrade-check", want: "^403"}.check(t, worker)
	want.Equal(t, checkUpgrade(t, s).blocking(), nil)

	getRaw(t, s.Admin(t), api.Path())
	createNodeWith(t, s, "fitting", minorVersion(t, api.Offset-3), "containerd://2.1.0")
	createNodeWith(t, s, "old", minorVersion(t, api.Offset-4), "containerd://2.1.0")
	both := []string{api.FindingID(), "kubelet/old"}
	awaitBlocking(t, s, both)
	text := s.Nacelle(t, "upgrade", "check")
	wantText(t, text.Stdout, "Kubernetes "+next+" removes this API, which user \"", "The last call was at", "needs at least")
	wantText(t, text.Stderr, "blocked by 2 of 2 findings")

	t.Log("For a server without the check, the command reads the metric.")
	older := readCheck(t, s.Run(t, "upgrade", "check", "-o", "json", "--kubeconfig", withoutCheck(t, s)))
	want.Equal(t, older.blocking(), both)
	want.Equal(t, older.NextKubernetesVersion, next)
	want.Equal(t, time.Since(older.APICallsSince) < time.Hour, true)
	wantText(t, strings.Join(older.Notes, "\n"), "other replicas", "feature gates")

	t.Log("The call outlives the restart that the first step of an upgrade is.")
	s.Restart(t)
	afar := readCheck(t, s.Run(t, "upgrade", "check", "-o", "json", "--kubeconfig", s.Kubeconfig()))
	want.Equal(t, afar.blocking(), both)
	want.Equal(t, afar.APICallsSince, first.APICallsSince)
	want.Equal(t, checkUpgrade(t, s, "--ignore", api.FindingID()).blocking(), both[1:])
	want.Equal(t, checkUpgrade(t, s, "--ignore", "api,kubelet").blocking(), nil)
	awaitBlocking(t, s, both[1:], "--api-call-window=1s")
	wantRefusal(t, s.Nacelle(t, "upgrade", "check", "--ignore=nodes"), "--ignore", "want the ID of a finding")

	t.Log("The finding was true.")
	s.Stop(t)
	s.Args[1] = next
	s.Start(t)
	exchange{method: "GET", path: api.Path(), want: "^404"}.check(t, s.Admin(t))
	want.Equal(t, slices.Contains(checkUpgrade(t, s).blocking(), api.FindingID()), false)
}

func TestTheRecordOfCallsBeginsAgainAfterAServerThatKeptNone(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	first := checkUpgrade(t, s).APICallsSince
	s.Stop(t)
	editFile(t, filepath.Join(s.DataDir, "format.json"), func(text string) string {
		return regexp.MustCompile(`"nacelleVersion": ".*"`).ReplaceAllString(text, `"nacelleVersion": "v0.0.1"`)
	})
	s.Start(t)
	second := checkUpgrade(t, s).APICallsSince
	want.Equal(t, second.After(first), true)
	s.Restart(t)
	want.Equal(t, checkUpgrade(t, s).APICallsSince, second)
}

// newlyLockedGate returns a setting of a feature gate that the previous minor version allows, and the embedded one refuses.
func newlyLockedGate(t *testing.T) string {
	t.Helper()
	previous := utilversion.MustParse(minorVersion(t, -1))
	current := feature.DefaultMutableFeatureGate.GetAll()
	for _, name := range slices.Sorted(maps.Keys(current)) {
		gates := feature.DefaultMutableFeatureGate.DeepCopy()
		must(t, gates.SetEmulationVersion(previous))
		if setting := fmt.Sprintf("%s=%t", name, !current[name].Default); current[name].LockToDefault && gates.Set(setting) == nil {
			return setting
		}
	}
	t.Fatal("the embedded version locks no feature gate")
	return ""
}

func TestUpgradeCheckNamesAGateThatWouldStopTheStart(t *testing.T) {
	t.Parallel()
	setting := newlyLockedGate(t)
	name, _, _ := strings.Cut(setting, "=")
	gate := "--scheduler-arg=feature-gates=" + setting
	s := localserver.Start(t, "--kubernetes-version", minorVersion(t, -1), gate, "--apiserver-arg=etcd-prefix=/registry")
	report := checkUpgrade(t, s)
	want.Equal(t, report.blocking(), []string{"flag/feature-gates"})
	wantText(t, report.Findings[0].Message, name, "locked")
	wantRefusal(t, s.Nacelle(t, "upgrade", "check", "--ignore=flag/feature-gates"), "can't be ignored")
	s.Stop(t)
	s.Args = nil
	wantStartRefused(t, s, []string{"--kubernetes-version", minorVersion(t, 0), gate}, name, "locked")

	t.Log("A binary can't judge the flags for a version after its own, and says so.")
	s.Args = []string{"--kubernetes-version", minorVersion(t, 0), "--apiserver-arg=event-ttl=2h"}
	s.Start(t)
	report = checkUpgrade(t, s)
	want.Equal(t, report.blocking(), nil)
	wantText(t, strings.Join(report.Notes, "\n"), "Whether Kubernetes "+minorVersion(t, 1)+" removes or locks")
}

func TestStoredObjectsAreMigrated(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--kubernetes-version", minorVersion(t, -1))
	put := func(key string, object runtime.Object) {
		var value bytes.Buffer
		must(t, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, &value))
		_, err := etcdClient(t, s).Put(t.Context(), key, value.String())
		must(t, err)
	}
	storedVersion := func(key string) string {
		found, err := etcdClient(t, s).Get(t.Context(), key)
		must(t, err)
		_, kind, err := scheme.Codecs.UniversalDeserializer().Decode(found.Kvs[0].Value, nil, &runtime.Unknown{})
		must(t, err)
		return kind.GroupVersion().String()
	}
	// Kubernetes stored these as v1beta1 until 1.21.
	putBudget := func(name string) (key string) {
		key = "/registry/poddisruptionbudgets/default/" + name
		put(key, &policyv1beta1.PodDisruptionBudget{
			TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1beta1", Kind: "PodDisruptionBudget"},
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: "kept"},
			Spec:       policyv1beta1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(7))},
		})
		return key
	}
	s.Stop(t)
	s.Args = append(s.Args, "--controller-manager-arg=controllers=*,-disruption") // its update of the status would migrate them too
	s.Start(t)

	t.Log("A start migrates what it finds.")
	early := putBudget("early")
	want.Equal(t, storedVersion(early), "policy/v1beta1")
	s.Restart(t)
	eventually(t, "the migration", func() error { return unless(storedVersion(early) == "policy/v1", "it is still the beta version") })
	budget, err := s.Admin(t).PolicyV1().PodDisruptionBudgets("default").Get(t.Context(), "early", get)
	must(t, err)
	want.Equal(t, fmt.Sprint(budget.UID, " ", budget.Spec.MinAvailable), "kept 7")

	t.Log("The check blocks on an object that was written later, until it is migrated, and on one that can't be read.")
	late := putBudget("late")
	const unknownKey, unknown = "/registry/workloads/default/gone", "stored/scheduling.k8s.io/v1alpha0/workload"
	put(unknownKey, &runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "scheduling.k8s.io/v1alpha0", Kind: "Workload"}})
	report := checkUpgrade(t, s)
	want.Equal(t, report.blocking(), []string{"stored/policy/v1beta1/poddisruptionbudget", unknown})
	wantText(t, report.Findings[1].Message, unknownKey, "can't read them")
	awaitBlocking(t, s, []string{unknown})
	want.Equal(t, storedVersion(late), "policy/v1")
	want.Equal(t, storedVersion(unknownKey), "scheduling.k8s.io/v1alpha0")
}
