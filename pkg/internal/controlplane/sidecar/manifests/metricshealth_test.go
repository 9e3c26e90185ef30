package manifests

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/test/want"
)

// After the server's start, a ready pod can't be reached until its node's tunnel is back. A missing pod has no such excuse.
func TestMetricsServerAfterTheServersStart(t *testing.T) {
	old := metav1.NewTime(time.Now().Add(-time.Hour))
	nodes := []*corev1.Node{{Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: old}},
	}}}
	const unreachable = "the API server can't reach its pod"
	for name, test := range map[string]struct {
		replicas, readyPods int32
		serverStart         time.Time
		problem             string
		starting            bool
	}{
		"a ready pod, just after the start": {1, 1, time.Now(), unreachable, true},
		"a ready pod, long after it":        {1, 1, old.Time, unreachable, false},
		"no ready pod":                      {1, 0, time.Now(), "it has no ready pod", false},
		"scaled to 0":                       {0, 0, time.Now(), "scale it up, or use --metrics-server=false", false},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.URL.Path, "/deployments/"+MetricsServerName) {
					http.NotFound(w, r)
					return
				}
				w.Header().Set("Content-Type", "application/json")
				want.NoError(t, json.NewEncoder(w).Encode(appsv1.Deployment{
					ObjectMeta: metav1.ObjectMeta{CreationTimestamp: old},
					Spec:       appsv1.DeploymentSpec{Replicas: &test.replicas},
					Status:     appsv1.DeploymentStatus{ReadyReplicas: test.readyPods},
				}))
			}))
			defer server.Close()
			client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})
			health := CheckMetricsServer(t.Context(), client, nodes, test.serverStart)
			want.Error(t, health.Problem, test.problem)
			want.Equal(t, health.Starting, test.starting)
		})
	}
}
