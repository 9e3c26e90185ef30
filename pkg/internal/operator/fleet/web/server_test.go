package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/fleet"
	sample "github.com/nacelle-k8s/nacelle/test/samplefleet"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func serve(t *testing.T, snapshot fleet.Snapshot) *Server {
	s, err := New(func() fleet.Snapshot { return snapshot }, fleet.Scope{}, "management")
	want.NoError(t, err)
	return s
}

func (s *Server) answer(method, target string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, httptest.NewRequest(method, strings.ReplaceAll(target, "TOKEN", s.token), nil))
	return recorder
}

func (s *Server) render(t *testing.T, query string) string {
	t.Helper()
	answer := s.answer(http.MethodGet, "http://127.0.0.1:8/TOKEN/?"+query)
	if answer.Code != http.StatusOK {
		t.Fatal(answer.Body)
	}
	return answer.Body.String()
}

func found(pattern, html string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(html, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func TestWhoGetsThePage(t *testing.T) {
	s := serve(t, fleet.Snapshot{ControlPlanes: []*api.NacelleControlPlane{sample.Hosted("a", "acme")}})
	another := serve(t, fleet.Snapshot{})
	for request, code := range map[string]int{
		"GET http://127.0.0.1:8/TOKEN/":                       200,
		"GET http://localhost:9/TOKEN/page.js":                200,
		"HEAD http://[::1]:8/TOKEN/page.css":                  200,
		"GET http://127.0.0.1:8/TOKEN":                        302,
		"GET http://127.0.0.1:8/":                             403,
		"GET http://127.0.0.1:8/page.js":                      403,
		"GET http://127.0.0.1:8/TOKENX/":                      403,
		"GET http://127.0.0.1:8/" + another.token + "/":       403,
		"GET http://127.0.0.1:8/TOKEN/../templates/page.html": 404,
		"POST http://127.0.0.1:8/TOKEN/":                      405,
		"GET http://example.test:8/TOKEN/":                    421,
		"GET http://localhost.example.test/TOKEN/":            421,
	} {
		method, target, _ := strings.Cut(request, " ")
		answer := s.answer(method, target)
		if answer.Code != code {
			t.Errorf("%s: got %d, want %d", request, answer.Code, code)
		}
		if body := answer.Body.String(); code >= 400 && (strings.Contains(body, "acme") || strings.Contains(body, s.token)) {
			t.Errorf("%s: the refusal gives something away: %s", request, body)
		}
		want.Equal(t, answer.Header().Get("Referrer-Policy"), "no-referrer")
		want.Equal(t, answer.Header().Get("Cache-Control"), "no-store")
		want.Equal(t, strings.HasPrefix(answer.Header().Get("Content-Security-Policy"), "default-src 'none';"), true)
	}
}

func TestFilterAndSort(t *testing.T) {
	a, b, c := sample.Hosted("x", "a"), sample.Hosted("x", "b"), sample.External("y", "c")
	a.Labels, a.Status.Version = map[string]string{"tier": "gold"}, "v1.37.10"
	a.Status.Server.Nodes = api.NodesStatus{Total: 9, Ready: 9}
	b.Status.Version, b.Status.Server.Nodes.Ready, b.Status.Server.Backups.LastTaken = "v1.37.9", 2, sample.Ago(3*time.Hour)
	a.Status.Server.Memory.UsedBytes *= 2
	a.Status.Server.Version, b.Status.Server.Nodes.Versions[0].Version = "v0.3.1", "v1.34.2"
	rollout := sample.Rollout("x", "spring", api.RolloutWaiting, "", api.RolloutTenant{Namespace: "x", Name: "a"})
	s := serve(t, fleet.Snapshot{ControlPlanes: []*api.NacelleControlPlane{c, a, b}, Rollouts: []*api.NacelleRollout{rollout}})
	for query, names := range map[string]string{
		"": "bac", "sort=-state": "cab", "sort=name": "abc", "sort=-name": "cba", "sort=version": "cba", "sort=nodes": "bac",
		"sort=fullest": "abc", "sort=backup": "bac", "sort=nonsense": "bac",
		"q=TIER%3Dgold": "a", "q=x/+not+ready": "b", "q=external": "c", "q=absent": "", "q=v0.3.1": "a", "q=v1.34.2": "b",
		"only=State:+Healthy": "ac", "only=Finding:+Nodes+not+ready": "b", "only=Kubernetes:+v1.37.9": "b", "only=Rollout:+x/spring": "a",
		"only=State:+Healthy&q=y/": "c",
	} {
		if got := strings.Join(found(`<tbody id="plane/./(.)"`, s.render(t, query)), ""); got != names {
			t.Errorf("%q: got %q, want %q", query, got, names)
		}
	}
}

func TestEvents(t *testing.T) {
	plane := sample.Hosted("x", "a")
	plane.UID = "present"
	event := func(reason string, age time.Duration, change func(*corev1.Event)) *corev1.Event {
		e := sample.Event(api.ControlPlaneKind, plane, age, corev1.EventTypeNormal, "Event"+reason, "")
		change(e)
		return e
	}
	snapshot := fleet.Snapshot{ControlPlanes: []*api.NacelleControlPlane{plane}, Events: []*corev1.Event{
		event("Third", time.Hour, func(*corev1.Event) {}),
		event("First", 2*time.Hour, func(e *corev1.Event) {
			e.Series = &corev1.EventSeries{Count: 7, LastObservedTime: metav1.NowMicro()}
		}),
		event("Second", 0, func(e *corev1.Event) {
			e.LastTimestamp, e.EventTime = metav1.Time{}, metav1.MicroTime(sample.Ago(time.Minute))
		}),
		event("OfAnEarlierOne", 0, func(e *corev1.Event) { e.InvolvedObject.UID = "earlier" }),
		event("OfARollout", 0, func(e *corev1.Event) { e.InvolvedObject.Kind = api.RolloutKind }),
	}}
	html := serve(t, snapshot).render(t, "open=plane/x/a")
	want.Equal(t, found(`<b>Event(\w+)`, html), []string{"First", "Second", "Third"})
	want.Equal(t, found(`×(\d+)`, html), []string{"7"})

	snapshot.Events, snapshot.EventsErr = nil, errors.New("forbidden")
	html = serve(t, snapshot).render(t, "open=plane/x/a")
	want.Equal(t, found(`(No recent Events|read the Events: forbidden)`, html), []string{"read the Events: forbidden"})
}

// A status may lack any field, and a rollout may have phases that this version doesn't know.
func TestSparseObjects(t *testing.T) {
	bare, older := sample.Hosted("x", "bare"), sample.Hosted("x", "older")
	bare.Status, older.Status.Server, older.Status.ReadyReplicas = api.ControlPlaneStatus{}, api.ServerStatus{}, nil
	html := serve(t, fleet.Snapshot{
		ControlPlanes: []*api.NacelleControlPlane{bare, older, sample.External("x", "external"), sample.Hosted("x", "full")},
		Rollouts: []*api.NacelleRollout{
			sample.Rollout("x", "new", "", ""),
			sample.Rollout("x", "newer", "Resting", "", api.RolloutTenant{Namespace: "x", Name: "full", Phase: "Resting"}),
		},
	}).render(t, "open=plane/x/bare&open=plane/x/older&open=plane/x/external&open=plane/x/full&open=rollout/x/new&open=rollout/x/newer")
	want.Equal(t, len(found(`id="details/([^"]+)"`, html)), 6)
	want.Equal(t, found(`(\S+ of \S+ ready)`, strings.ReplaceAll(html, "<dd>", " ")), []string{"1 of 1 ready", "0 of 1 ready"})
	want.Equal(t, found(`(nil|NaN|ZgotmplZ|0001-)`, html), nil)
	want.Equal(t, found(`(Waiting: .*)\.</p>`, serve(t, fleet.Snapshot{}).render(t, "")),
		[]string{"Waiting: there is no control plane in any namespace"})
}
