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
)

const leftToUpstream = "Leaving a hook to upstream"

// Each check here fails if an upgrade quietly undoes one of the savings. None is a timing.
func TestSavings(t *testing.T) {
	s := localserver.New(t, "--verbosity=2", "--etcd-arg=heartbeat-interval=10000", "--etcd-arg=election-timeout=50000")
	s.Env = append(s.Env, "GODEBUG=memprofilerate=16384")
	s.Start(t)
	admin := s.Admin(t)
	get := func(path string, parameters ...string) string {
		request := admin.RESTClient().Get().AbsPath(path)
		for index := 0; index < len(parameters); index += 2 {
			request.Param(parameters[index], parameters[index+1])
		}
		body, err := request.DoRaw(t.Context())
		must(t, err)
		return string(body)
	}

	t.Run("etcd elects itself without waiting", func(t *testing.T) { wantText(t, s.Log(t), "received MsgTimeoutNow") })
	t.Run("all resources share one connection to etcd, and lists can use the cache", func(t *testing.T) {
		eventually(t, "one connection", func() error {
			count := strings.Count(get("/debug/pprof/goroutine", "debug", "2"), "transport.(*http2Client).reader(")
			return unless(count == 1, "there are %d", count)
		})
		eventually(t, "a consistent list from the cache", func() error {
			get("/api/v1/configmaps")
			return unless(regexp.MustCompile(`consistent_read_total\{.*resource="configmaps",success="true"`).MatchString(get("/metrics")), "none so far")
		})
	})
	t.Run("all components share one watch of pods", func(t *testing.T) {
		watches := regexp.MustCompile(`apiserver_longrunning_requests\{.*group="",resource="pods",.*verb="WATCH".*\} (\d+)`).FindAllStringSubmatch(get("/metrics"), -1)
		if len(watches) != 1 || watches[0][1] != "1" {
			t.Errorf("got %q", watches)
		}
	})
	t.Run("OpenAPI is let go of", func(t *testing.T) {
		get("/openapi/v2")
		get("/openapi/v3/api/v1")
		eventually(t, "the definitions to be freed", func() error { return wantNoDefinitions(get("/debug/pprof/heap", "debug", "1", "gc", "1")) })
	})
	t.Run("a pod that has ended leaves room for the next", func(t *testing.T) { checkEndedPodLeavesRoom(t, admin) })

	t.Run("default roles are made and checked quickly, and mended by upstream", func(t *testing.T) {
		for range 2 {
			if strings.Contains(s.Log(t), leftToUpstream) {
				t.Errorf("the log has %q", regexp.MustCompile(leftToUpstream+".*").FindString(s.Log(t)))
			}
			s.Restart(t)
		}
		roles := admin.RbacV1().ClusterRoles()
		role, err := roles.Get(t.Context(), "system:node-proxier", metav1.GetOptions{})
		must(t, err)
		role.Rules = nil
		_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
		must(t, err)
		s.Restart(t)
		wantText(t, s.Log(t), leftToUpstream)
		if role, err = roles.Get(t.Context(), role.Name, metav1.GetOptions{}); err != nil || len(role.Rules) == 0 {
			t.Errorf("got %v, %v", role, err)
		}
	})
	t.Run("a client that comes during the start isn't refused", func(t *testing.T) {
		s.Stop(t)
		s.Launch(t)
		launched := time.Now()
		eventually(t, "an answer", func() error {
			_, err := admin.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
			// The server holds requests for only so long, and the machine may be busy.
			if err != nil && strings.Contains(err.Error(), "forbidden") && time.Since(launched) < 3*time.Second {
				t.Errorf("refused: %v", err)
			}
			return err
		})
	})
}

// liveRecord matches a live sample of a heap profile, and its stack.
var liveRecord = regexp.MustCompile(`(?m)^[1-9]\d*: \d+ \[.*\n((?:#.*\n)+)`)

// wantNoDefinitions allows for the mebibyte of them that the servers use. All together make some 300 samples.
func wantNoDefinitions(profile string) error {
	records := liveRecord.FindAllStringSubmatch(profile, -1)
	var holders int
	for _, record := range records {
		if strings.Contains(record[1], "kubernetes/pkg/generated/openapi.schema_k8sio_api_") {
			holders++
		}
	}
	return unless(len(records) > 100 && holders < 160, "%d of %d samples are definitions", holders, len(records))
}

func checkEndedPodLeavesRoom(t *testing.T, admin *kubernetes.Clientset) {
	createNode(t, admin, "small")
	pods := admin.CoreV1().Pods("default")
	for _, name := range []string{"first", "second"} {
		pod := &corev1.Pod{ObjectMeta: named(name), Spec: podSpec()}
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		_, err := pods.Create(t.Context(), pod, create)
		must(t, err)
		eventually(t, name+" to be scheduled", func() (err error) {
			if pod, err = pods.Get(t.Context(), name, metav1.GetOptions{}); err != nil || pod.Spec.NodeName == "" {
				return unless(false, "it waits: %v", err)
			}
			pod.Status.Phase = corev1.PodSucceeded
			_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
			return err
		})
	}
}
