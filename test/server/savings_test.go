package server

import (
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These are the starts of log lines from package tuning.
const (
	ranUpstreamsHook = "Running upstream's post-start hook"
	skippedSpeedup   = "Skipping an optional speed-up"
)

// upstreamsCacheMetric is exported once one of upstream's watch caches has been filled.
const upstreamsCacheMetric = "apiserver_watch_cache_initializations_total"

// Each check here fails if an upgrade of Kubernetes silently undoes one of the savings. None of them measures time.
func TestSavings(t *testing.T) {
	s := localserver.New(t, "--tuning=true", "--verbosity=2", "--etcd-arg=heartbeat-interval=10000", "--etcd-arg=election-timeout=50000")
	s.Env = append(s.Env, heapSampling)
	s.Start(t)
	admin := s.Admin(t)

	t.Run("every speed-up fits this version of Kubernetes", func(t *testing.T) {
		wantNoLine(t, s.Log(t), skippedSpeedup)
		wantNoLine(t, s.Log(t), "Running post-start hooks as upstream does")
	})
	t.Run("etcd elects itself without waiting", func(t *testing.T) { wantText(t, s.Log(t), "received MsgTimeoutNow") })
	t.Run("all resources share one connection to etcd", func(t *testing.T) {
		eventually(t, "one connection", func() error {
			count := countEtcdConnections(t, admin)
			return unless(count == 1, "there are %d", count)
		})
	})
	t.Run("lists use neither upstream's watch cache nor its etcd client", func(t *testing.T) {
		getWithQuery(t, admin, "/api/v1/configmaps")
		getWithQuery(t, admin, "/api/v1/events") // which have no cache
		metrics := getWithQuery(t, admin, "/metrics")
		wantNoLine(t, metrics, upstreamsCacheMetric)
		for resource, expected := range map[string]bool{"configmaps": false, "events": true} {
			listed := regexp.MustCompile(`etcd_requests_total\{.*operation="list\w*",resource="` + resource + `"`)
			want.Equal(t, listed.MatchString(metrics), expected)
		}
	})
	t.Run("all components share one watch of pods", func(t *testing.T) { want.Equal(t, countPodWatches(t, admin), []string{"1"}) })
	t.Run("work queues have metrics, but no timers for them", func(t *testing.T) {
		eventually(t, "the timers to end", func() error {
			stacks := getWithQuery(t, admin, "/debug/pprof/goroutine", "debug", "1")
			return unless(!strings.Contains(stacks, "updateUnfinishedWorkLoop"), "some still run")
		})
		wantText(t, getWithQuery(t, admin, "/metrics"), `workqueue_unfinished_work_seconds{name="deployment"}`)
	})
	t.Run("the OpenAPI definitions are freed", func(t *testing.T) {
		getWithQuery(t, admin, "/openapi/v2")
		getWithQuery(t, admin, "/openapi/v3/api/v1")
		eventually(t, "the definitions to be freed", func() error {
			definitions, all := countHeapSamples(t, admin, definitionFunctions)
			return unless(all > 100 && definitions < maxDefinitionSamples, "%d of %d samples are definitions", definitions, all)
		})
	})
	t.Run("API groups keep no schemas, and share their columns", func(t *testing.T) {
		for _, function := range []string{"builder3/util.WrapRefs", "printers/internalversion.AddHandlers"} {
			eventually(t, "what "+function+" made to be freed", func() error {
				found, all := countHeapSamples(t, admin, function)
				return unless(all > 100 && found < maxAPIGroupSamples, "it made %d of %d samples", found, all)
			})
		}
	})
	t.Run("a pod that has ended leaves room for the next", func(t *testing.T) { checkEndedPodLeavesRoom(t, admin) })

	t.Run("default roles are created and checked by the fast path, and fixed by upstream", func(t *testing.T) {
		for range 2 {
			wantNoLine(t, s.Log(t), ranUpstreamsHook)
			s.Restart(t)
		}
		roles := admin.RbacV1().ClusterRoles()
		role, err := roles.Get(t.Context(), "system:node-proxier", metav1.GetOptions{})
		must(t, err)
		role.Rules = nil
		_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
		must(t, err)
		s.Restart(t)
		wantText(t, s.Log(t), ranUpstreamsHook)
		role, err = roles.Get(t.Context(), role.Name, metav1.GetOptions{})
		if err != nil || len(role.Rules) == 0 {
			t.Errorf("got %v, %v", role, err)
		}
	})
	t.Run("a client that comes during the start isn't refused", func(t *testing.T) {
		s.Stop(t)
		s.Launch(t)
		launched := time.Now()
		eventually(t, "an answer", func() error {
			_, err := admin.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
			// The server holds requests for only 3 s, and a busy machine may take longer to start it.
			if err != nil && strings.Contains(err.Error(), "forbidden") && time.Since(launched) < 3*time.Second {
				t.Errorf("refused: %v", err)
			}
			return err
		})
	})
}

// wantNoLine fails the test if a line of the log contains text.
func wantNoLine(t *testing.T, log, text string) {
	t.Helper()
	for line := range strings.Lines(log) {
		if strings.Contains(line, text) {
			t.Errorf("the log has %q", line)
		}
	}
}

// getWithQuery returns the body of a GET. parameters holds the query's names and values in turn.
func getWithQuery(t *testing.T, admin *kubernetes.Clientset, path string, parameters ...string) string {
	t.Helper()
	request := admin.RESTClient().Get().AbsPath(path)
	for index := 0; index < len(parameters); index += 2 {
		request.Param(parameters[index], parameters[index+1])
	}
	body, err := request.DoRaw(t.Context())
	must(t, err)
	return string(body)
}

// countEtcdConnections counts the server's gRPC client connections, each of which has one reading goroutine.
func countEtcdConnections(t *testing.T, admin *kubernetes.Clientset) int {
	t.Helper()
	return strings.Count(getWithQuery(t, admin, "/debug/pprof/goroutine", "debug", "2"), "transport.(*http2Client).reader(")
}

// countPodWatches returns the value of each metric series that counts open watches of pods.
func countPodWatches(t *testing.T, admin *kubernetes.Clientset) (counts []string) {
	t.Helper()
	series := regexp.MustCompile(`apiserver_longrunning_requests\{.*group="",resource="pods",.*verb="WATCH".*\} (\d+)`)
	for _, match := range series.FindAllStringSubmatch(getWithQuery(t, admin, "/metrics"), -1) {
		counts = append(counts, match[1])
	}
	return counts
}

const (
	// heapSampling makes the server's heap profile fine enough for countHeapSamples.
	heapSampling = "GODEBUG=memprofilerate=16384"
	// definitionFunctions starts the names of the functions that make the OpenAPI definitions.
	definitionFunctions = "kubernetes/pkg/generated/openapi.schema_k8sio_api_"
	// maxDefinitionSamples allows for the mebibyte of definitions that the servers always use. A full set has about 300 samples.
	maxDefinitionSamples = 160
	// maxAPIGroupSamples allows for the few groups and resources that keep their own copy. They have under 10 samples.
	maxAPIGroupSamples = 25
)

// liveRecord matches a live sample of a heap profile, and its stack.
var liveRecord = regexp.MustCompile(`(?m)^[1-9]\d*: \d+ \[.*\n((?:#.*\n)+)`)

// countHeapSamples returns how many live samples of the heap profile have the function in their stack, and how many there are in all.
func countHeapSamples(t *testing.T, admin *kubernetes.Clientset, function string) (found, all int) {
	t.Helper()
	records := liveRecord.FindAllStringSubmatch(getWithQuery(t, admin, "/debug/pprof/heap", "debug", "1", "gc", "1"), -1)
	for _, record := range records {
		if strings.Contains(record[1], function) {
			found++
		}
	}
	return found, len(records)
}

// checkEndedPodLeavesRoom checks that the scheduler frees the host port of a pod that has succeeded.
func checkEndedPodLeavesRoom(t *testing.T, admin *kubernetes.Clientset) {
	createNode(t, admin, "small")
	pods := admin.CoreV1().Pods("default")
	for _, name := range []string{"first", "second"} {
		pod := &corev1.Pod{ObjectMeta: named(name), Spec: podSpec()}
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		_, err := pods.Create(t.Context(), pod, create)
		must(t, err)
		eventually(t, name+" to be scheduled", func() (err error) {
			pod, err = pods.Get(t.Context(), name, metav1.GetOptions{})
			if err != nil || pod.Spec.NodeName == "" {
				return unless(false, "it is not scheduled yet: %v", err)
			}
			pod.Status.Phase = corev1.PodSucceeded
			_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
			return err
		})
	}
}
