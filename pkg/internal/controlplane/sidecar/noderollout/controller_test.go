package noderollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These tests cover what takes too long, or too many machines, for test/e2e/worker. They play the agents, and set the clock.

var (
	previousMinor = nodeupgrade.Version{Nacelle: "v1", Kubernetes: "v1.50.0"}
	previousPatch = nodeupgrade.Version{Nacelle: "v1", Kubernetes: "v1.51.0"}
	current       = nodeupgrade.Version{Nacelle: "v2", Kubernetes: "v1.51.1"}
	next          = nodeupgrade.Version{Nacelle: "v3", Kubernetes: "v1.51.2"}
)

// withFakeCore keeps a client's Nodes, pods and ConfigMaps in memory. The fake clientset alone can't answer /version.
type withFakeCore struct {
	kubernetes.Interface
	core typedcorev1.CoreV1Interface
}

func (w withFakeCore) CoreV1() typedcorev1.CoreV1Interface { return w.core }

type fixture struct {
	*Controller
	t           *testing.T
	now         time.Time
	replicasErr error
}

// newFixture returns an automatic Controller, and nodes that run that version.
func newFixture(t *testing.T, maxUnavailable int, running nodeupgrade.Version, nodes ...string) *fixture {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"emulationMajor": "1", "emulationMinor": "51"}`)
	}))
	t.Cleanup(server.Close)
	f := &fixture{t: t, now: time.Now()}
	f.Controller = &Controller{
		Config:        Config{Automatic: true, MaxUnavailable: maxUnavailable},
		Client:        withFakeCore{kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), fake.NewClientset().CoreV1()},
		Own:           current,
		CheckReplicas: func() error { return f.replicasErr },
	}
	for _, name := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{cluster.JoinedLabel: "true"}}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		_, err := f.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		want.NoError(t, err)
		f.report(name, running, "")
	}
	return f
}

func (f *fixture) node(name string) *corev1.Node {
	node, err := f.Client.CoreV1().Nodes().Get(f.t.Context(), name, metav1.GetOptions{})
	want.NoError(f.t, err)
	return node
}

func (f *fixture) rollout() *nodeupgrade.Rollout {
	record, err := nodeupgrade.Read(f.t.Context(), f.Client)
	want.NoError(f.t, err)
	return &record.Rollout
}

// report answers the node's order as its agent would.
func (f *fixture) report(name string, running nodeupgrade.Version, status nodeupgrade.Status) {
	attempt := nodeupgrade.Attempt{OrderID: f.rollout().OrderFor(name).ID, Status: status, Failure: "no\x1b[2Jspace"}
	text, err := json.Marshal(nodeupgrade.Report{Version: running, Attempt: attempt})
	want.NoError(f.t, err)
	node := f.node(name)
	node.Annotations = map[string]string{nodeupgrade.ReportAnnotation: string(text)}
	node.Status.NodeInfo.KubeletVersion = running.Kubernetes
	_, err = f.Client.CoreV1().Nodes().Update(f.t.Context(), node, metav1.UpdateOptions{})
	want.NoError(f.t, err)
}

// after lets time pass, syncs until nothing more happens, and requires the phase and the orders that summary gives.
func (f *fixture) after(passed time.Duration, summary string) {
	f.t.Helper()
	f.now = f.now.Add(passed)
	for range 5 {
		_, err := f.sync(f.t.Context(), f.now)
		want.NoError(f.t, err)
	}
	found := []string{string(f.rollout().Phase)}
	for _, order := range f.rollout().Orders {
		found = append(found, order.Node+"="+string(order.Step))
	}
	want.Equal(f.t, strings.Join(found, " "), summary)
}

// restart replaces the Controller with that of a server with the given binary.
func (f *fixture) restart(own nodeupgrade.Version) {
	f.Controller = &Controller{Config: f.Config, Client: f.Client, Own: own, CheckReplicas: f.CheckReplicas}
}

func TestManualModeWritesNothingUntilAsked(t *testing.T) {
	f := newFixture(t, 1, previousPatch, "a")
	f.Automatic = false
	f.after(time.Hour, "")
	want.NoError(t, nodeupgrade.Submit(t.Context(), f.Client, nodeupgrade.Request{ID: "1"}))
	f.after(0, "Running a=Download")
}

func TestAFailureWithdrawsOnlyTheOrdersThatHaveNotBegunToInstall(t *testing.T) {
	f := newFixture(t, 3, previousPatch, "a", "b", "c", "d", "e")
	f.after(0, "Running a=Download b=Download c=Download")
	f.report("a", previousPatch, nodeupgrade.Downloaded)
	f.report("b", previousPatch, nodeupgrade.Downloaded)
	f.after(0, "Running a=Install b=Install c=Download")
	f.report("a", current, nodeupgrade.Upgraded)
	f.after(0, "Running b=Install c=Download d=Download")
	f.report("d", previousPatch, nodeupgrade.Failed)
	f.after(0, "Running b=Install")
	f.report("b", current, nodeupgrade.Upgraded)
	f.after(0, "Halted")
	want.Equal(t, f.rollout().Problem, "node d failed: no [2Jspace")

	// It stays halted until the server gets another binary.
	f.restart(current)
	f.after(time.Hour, "Halted")
	f.restart(next)
	f.after(0, "Running a=Download b=Download c=Download")
}

func TestASilentAgentIsSkippedAndAskedAgainLater(t *testing.T) {
	f := newFixture(t, 1, previousMinor, "a")
	f.after(0, "Running a=Download")
	f.after(answerTimeout, "Complete")
	want.Equal(t, f.rollout().Skipped, nodeupgrade.Skipped{nodeupgrade.NoAnswer: {"a"}})
	want.Equal(t, f.node("a").Spec.Unschedulable, false)
	f.after(automaticPause, "Running a=Download")
}

func TestANodeThatVanishesWhileInstallingFailsButNotForTheServersDowntime(t *testing.T) {
	f := newFixture(t, 1, previousMinor, "a", "b")
	f.after(0, "Running a=Download")
	f.report("a", previousMinor, nodeupgrade.Downloaded)
	f.after(0, "Running a=Install")
	want.Equal(t, f.node("a").Spec.Unschedulable, true)
	f.restart(current)
	f.after(time.Hour, "Running a=Install")
	f.after(time.Hour, "Halted")
	want.Error(t, errors.New(f.rollout().Problem), "node a failed: it has neither become Ready nor gone back")
	want.Equal(t, f.node("a").Spec.Unschedulable, false)
}

func TestAReasonToWaitIsPrintableAndShort(t *testing.T) {
	f := newFixture(t, 1, previousPatch, "a")
	f.after(0, "Running a=Download")
	f.replicasErr = errors.New("\x1b[2J" + strings.Repeat("long ", 1000))
	f.after(0, "Running a=Download")
	stored := f.rollout()
	for _, text := range append(stored.Events, stored.Waiting) {
		if len(text) > 600 || strings.Contains(text, "\x1b") {
			t.Errorf("it stored %d bytes: %.40q", len(text), text)
		}
	}
	want.Error(t, errors.New(stored.Waiting), "long long")
}

func TestSlowEvictionsLeaveTimeToSave(t *testing.T) {
	for _, orders := range []int{1, 4, 9, 100} {
		if total := time.Duration(orders) * evictionsTimeout(orders); total > syncTimeout/2 {
			t.Errorf("the evictions from %d nodes may take %s", orders, total)
		}
	}
}

func TestNothingBeginsWhileTheReplicasDiffer(t *testing.T) {
	f := newFixture(t, 1, previousPatch, "a")
	f.replicasErr = errors.New("they differ")
	f.after(0, "")
	f.replicasErr = nil
	f.after(0, "Running a=Download")
	f.replicasErr = errors.New("they differ")
	f.report("a", previousPatch, nodeupgrade.Downloaded)
	f.after(time.Hour, "Running a=Download")

	// Nobody has asked for the binary that they then agree on.
	f.replicasErr, f.Automatic = nil, false
	f.restart(next)
	f.after(0, "Halted")
	want.Equal(t, f.rollout().Problem, "the server has changed to "+next.String())
}

func TestADeletedNodeDoesNotHoldUpTheOthers(t *testing.T) {
	f := newFixture(t, 1, previousPatch, "a", "b")
	f.after(0, "Running a=Download")
	want.NoError(t, f.Client.CoreV1().Nodes().Delete(t.Context(), "a", metav1.DeleteOptions{}))
	f.after(0, "Running b=Download")
}
