package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

// monitored is a server with --monitor-listen.
type monitored struct {
	*localserver.Server
	monitor string
}

func newMonitored(t *testing.T, args ...string) monitored {
	t.Helper()
	monitor := fmt.Sprint("127.0.0.1:", localserver.HoldPort(t))
	return monitored{localserver.New(t, append(args, "--monitor-listen", monitor)...), monitor}
}

// metric returns the value of one series, or -1 if there is none.
func (m monitored) metric(t *testing.T, series string) float64 {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+m.monitor+"/metrics", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, unless(response.StatusCode == http.StatusOK, "%s: %.500s", response.Status, body)))
	_, rest, found := strings.Cut(string(body), "\n"+series+" ")
	if !found {
		return -1
	}
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	must(t, err)
	return value
}

func (m monitored) awaitMetric(t *testing.T, series string, wanted float64) {
	t.Helper()
	eventually(t, series, func() error {
		value := m.metric(t, series)
		return unless(value == wanted, "it is %v, want %v", value, wanted)
	})
}

// awaitUnhealthy waits until `nacelle status` fails, and prints a line that matches the pattern.
func awaitUnhealthy(t *testing.T, s *localserver.Server, pattern string) {
	t.Helper()
	eventually(t, "status to say "+pattern, func() error {
		result := s.Nacelle(t, "status")
		if !s.Running() {
			t.Fatal("the server has ended")
		}
		return unless(result.ExitCode == 1 && regexp.MustCompile(pattern).MatchString(result.Stdout), "%s%s", result.Stdout, result.Stderr)
	})
}

func apply(t *testing.T, s *localserver.Server, manifest string) {
	t.Helper()
	s.Kubectl(t, "apply", "-f", s.WriteFile(t, "manifest.yaml", manifest)).OK(t)
}

// policyWithParameters refuses to create the ConfigMap refused-by-NAME. It takes that name,
// the API version and kind of the parameter "switch", and what to do if there is no such object.
const policyWithParameters = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  paramKind: {apiVersion: %[2]s, kind: %[3]s}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [refused-by-%[1]s]}]
  validations: [{expression: "false", message: the policy is in force}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny], paramRef: {name: switch, namespace: default, parameterNotFoundAction: %[4]s}}
`

func awaitPolicy(t *testing.T, client kubernetes.Interface, name, refusal string) {
	t.Helper()
	eventually(t, "the policy "+name, func() error {
		_, err := client.CoreV1().ConfigMaps("default").Create(t.Context(),
			&corev1.ConfigMap{ObjectMeta: named("refused-by-" + name)}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if refusal == "" {
			return err
		}
		return unless(err != nil && strings.Contains(err.Error(), refusal), "got %v", err)
	})
}

// TestDeletingAPolicyStopsNoCache checks that controllers still work after an admission policy that shared their
// informers is deleted.
func TestDeletingAPolicyStopsNoCache(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t, "--dns=false")
	admin := s.Admin(t)
	createNode(t, admin, "node-a")
	kinds := map[string][2]string{"sets": {"apps/v1", "ReplicaSet"}, "maps": {"v1", "ConfigMap"}}
	for round, restart := range map[string]func(testing.TB){"after-a-restart": s.Restart, "after-a-rotation": func(testing.TB) {}} {
		for name, kind := range kinds {
			apply(t, s, fmt.Sprintf(policyWithParameters, name, kind[0], kind[1], "Deny"))
			awaitPolicy(t, admin, name, "no params found")
		}
		restart(t)
		for name := range kinds {
			awaitPolicy(t, admin, name, "no params found")
			s.Kubectl(t, "delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", name).OK(t)
			awaitPolicy(t, admin, name, "")
		}
		if round == "after-a-rotation" {
			rotate(t, s, "service-account-key", "--overlap", "0", "--skip-pods")
		}
		wantDeploymentScheduled(t, admin, round)
		wantGarbageCollected(t, admin)
	}

	// A later policy needs the same cache.
	apply(t, s, fmt.Sprintf(policyWithParameters, "maps", "v1", "ConfigMap", "Allow"))
	createConfigMap(t, admin, "switch", "on")
	awaitPolicy(t, admin, "maps", "the policy is in force")
	s.Nacelle(t, "status").OK(t)
}

func wantGarbageCollected(t *testing.T, client kubernetes.Interface) {
	t.Helper()
	configMaps := client.CoreV1().ConfigMaps("default")
	_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "orphan", OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}},
	}}, create)
	must(t, err)
	eventually(t, "the garbage collector", func() error {
		_, err := configMaps.Get(t.Context(), "orphan", get)
		return unless(apierrors.IsNotFound(err), "got %v", err)
	})
}

const migration = `
apiVersion: storagemigration.k8s.io/%s
kind: StorageVersionMigration
metadata: {name: secrets}
spec: {resource: {group: "", resource: secrets}}
`

// TestAControllerThatPanicsIsDownAlone checks that one controller's panic leaves the others running. Upstream's
// migrator provides the panic: it reads the garbage collector's caches, and the test turns that controller off.
func TestAControllerThatPanicsIsDownAlone(t *testing.T) {
	t.Parallel()
	const name = "storage-version-migrator-controller"
	args, version := []string{"--dns=false", "--controller-manager-arg", "controllers=*,-garbage-collector-controller"}, "v1"
	if !hasMinor(t, "1.37") {
		args, version = append(args, "--apiserver-arg=feature-gates=StorageVersionMigrator=true",
			"--apiserver-arg=runtime-config=storagemigration.k8s.io/v1beta1=true"), "v1beta1"
	}
	s := newMonitored(t, args...)
	s.Start(t)
	admin := s.Admin(t)
	createNode(t, admin, "node-a")
	apply(t, s.Server, fmt.Sprintf(migration, version))
	awaitUnhealthy(t, s.Server, `controller-manager +`+name+` is down: panic: .*nil pointer`)

	s.Restart(t)
	s.awaitMetric(t, `nacelle_controller_up{name="`+name+`"}`, 0)
	s.awaitMetric(t, `nacelle_controller_up{name="deployment-controller"}`, 1)
	wantDeploymentScheduled(t, admin, "web")
	_, err := readyz(t, admin)
	must(t, err)

	t.Run("its restarts leak nothing", func(t *testing.T) {
		const restarts = `nacelle_controller_restarts_total{name="` + name + `"}`
		eventually(t, "five restarts", func() error { return unless(s.metric(t, restarts) >= 5, "too few") })
		eventually(t, "no goroutine of the controller, between two runs", func() error {
			profile, err := admin.RESTClient().Get().AbsPath("/debug/pprof/goroutine").Param("debug", "1").DoRaw(t.Context())
			must(t, errors.Join(err,
				unless(strings.Contains(string(profile), `"controller":"deployment-controller"`), "the profile has no labels")))
			left := regexp.MustCompile(`.*\n# labels: \{"controller":"`+name+`"\}\n(#.*\n)*`).FindAll(profile, -1)
			return unless(len(left) == 0, "these are left: %s", left)
		})
	})

	s.Kubectl(t, "delete", "storageversionmigration", "secrets").OK(t)
	awaitStatus(t, s.Server, "the controller to recover", says("The "+name+" failed within the last 10 minutes"))
}

const foreignNodeAndVolume = `
apiVersion: v1
kind: Node
metadata: {name: foreign}
spec: {podCIDR: 192.168.7.0/24}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: first}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: plain, hostPath: {path: /unused}}
`

// TestControllersStartAgain checks that the controllers work after a restart in place, and after a restart of the server.
func TestControllersStartAgain(t *testing.T) {
	t.Parallel()
	s := newMonitored(t, "--dns=false")
	s.Start(t)
	admin := s.Admin(t)
	apply(t, s.Server, foreignNodeAndVolume)

	t.Run("with volume metrics that follow the cluster", func(t *testing.T) {
		const unbound = `pv_collector_unbound_pv_count{storage_class="plain"}`
		s.awaitMetric(t, unbound, 1)
		rotate(t, s.Server, "service-account-key", "--overlap", "0", "--skip-pods")
		wantText(t, s.Log(t), "Restarting the scheduler and controllers")
		apply(t, s.Server, strings.ReplaceAll(foreignNodeAndVolume, "first", "second"))
		s.awaitMetric(t, unbound, 2)
	})

	s.Restart(t)
	t.Run("although a node's range is outside the cluster's", func(t *testing.T) {
		createNode(t, admin, "node-a")
		wantDeploymentScheduled(t, admin, "web")
		eventually(t, "the new node's range", func() error {
			node, err := admin.CoreV1().Nodes().Get(t.Context(), "node-a", get)
			return errors.Join(err, unless(strings.HasPrefix(node.Spec.PodCIDR, "10.244."), "it is %q", node.Spec.PodCIDR))
		})
		awaitStatus(t, s.Server, "status to name the node",
			says("outside --pod-cidr 10.244.0.0/16, so their pods may be unreachable: foreign (192.168.7.0/24)"))
	})
}

const convertedByNobody = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Cluster
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
`

// TestStoppedCachesAreNamed checks that the status and the metrics name informers that can't list their resource.
func TestStoppedCachesAreNamed(t *testing.T) {
	t.Parallel()
	s := newMonitored(t)
	s.Start(t)
	apply(t, s.Server, convertedByNobody)
	s.Kubectl(t, "wait", "--for=condition=Established", "crd/widgets.example.com").OK(t)
	apply(t, s.Server, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}")
	s.Kubectl(t, "patch", "crd/widgets.example.com", "--type=merge", "--patch", `{"spec": {"conversion": {"strategy": "Webhook",
		"webhook": {"conversionReviewVersions": ["v1"],
		"clientConfig": {"service": {"namespace": "default", "name": "missing"}}}}}}`).OK(t)
	s.Kubectl(t, "patch", "clusterrole", "system:kube-controller-manager", "--type=merge", "--patch",
		`{"rules": [{"apiGroups": ["", "apps", "example.com"], "resources": ["*"], "verbs": ["*"]}]}`).OK(t)
	// The controllers restart, and their new caches have to list.
	rotate(t, s.Server, "service-account-key", "--overlap", "0", "--wait=false")

	awaitUnhealthy(t, s.Server, `caches +these have stopped: .*\(the API answers 403`)
	s.awaitMetric(t, `nacelle_cache_up{resource="jobs.batch"}`, 0)
	s.awaitMetric(t, `nacelle_cache_up{resource="pods"}`, 1)
	awaitUnhealthy(t, s.Server, `Garbage collection and quotas can't follow .*widgets.example.com`)
	s.awaitMetric(t, `nacelle_controller_up{name="job-controller"}`, 0)
}
