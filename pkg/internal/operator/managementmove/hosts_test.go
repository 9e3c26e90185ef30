// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const (
	provisioned = `{"provisioning":{"state":"provisioned"}}`
	// notPaused stands for a missing pause annotation, since an empty one does pause a host.
	notPaused = "(not paused)"
)

var errKilled = errors.New("the operator was killed")

func movedHost(name string) api.MovedObject {
	return api.MovedObject{APIVersion: "metal3.io/v1alpha1", Kind: hostKind.Kind, Name: name}
}

// newHost returns a BareMetalHost. status is JSON, or empty.
func newHost(t *testing.T, name, pause, status string) *unstructured.Unstructured {
	host := &unstructured.Unstructured{}
	want.NoError(t, host.UnmarshalJSON(fmt.Appendf(nil,
		`{"apiVersion":"metal3.io/v1alpha1","kind":"BareMetalHost","spec":{"online":true},"status":%s}`, cmp.Or(status, "{}"))))
	host.SetNamespace(testNamespace)
	host.SetName(name)
	host.SetUID(types.UID(name))
	host.SetFinalizers([]string{"baremetalhost.metal3.io"})
	if pause != notPaused {
		annotate(host, hostPausedAnnotation, pause)
	}
	return host
}

// clusterWithHosts returns a fake cluster that serves BareMetalHosts.
func clusterWithHosts(t *testing.T, objects ...client.Object) client.WithWatch {
	scheme, host := testScheme(t), objectNamed(testNamespace, movedHost(""))
	scheme.AddKnownTypeWithName(host.GroupVersionKind(), &unstructured.Unstructured{})
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: testNamespace}}
	return fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).
		WithStatusSubresource(&api.NacelleMove{}, host).WithObjects(append(objects, namespace)...).Build()
}

// hostState is what decides how baremetal-operator treats a host.
type hostState struct {
	pause, state string
	deleting     bool
}

func hostsIn(t *testing.T, cluster client.Client) map[string]hostState {
	hosts, err := listKind(t.Context(), cluster, hostKind)
	want.NoError(t, err)
	states := map[string]hostState{}
	for _, host := range hosts {
		pause, paused := host.GetAnnotations()[hostPausedAnnotation]
		if !paused {
			pause = notPaused
		}
		state, _, _ := unstructured.NestedString(host.Object, "status", "provisioning", "state")
		states[host.GetName()] = hostState{pause, state, host.GetDeletionTimestamp() != nil}
	}
	return states
}

// interruptedMove is a move of two hosts, whose operator is killed after a number of writes. It checks the hosts after each.
type interruptedMove struct {
	t              *testing.T
	source, target client.WithWatch
	// writesLeft is negative if the operator is not to be killed.
	writesLeft  int
	beforeWrite func()
}

var bothHosts = map[string]hostState{"running": {pause: notPaused, state: "provisioned"}, "held": {pause: "", state: "provisioned"}}

func newInterruptedMove(t *testing.T, writes int) *interruptedMove {
	move := newMove(api.MoveStatus{Phase: api.MoveCopying, Objects: []api.MovedObject{movedHost("running"), movedHost("held")}})
	source := clusterWithHosts(t, move, newHost(t, "running", notPaused, provisioned), newHost(t, "held", "", provisioned))
	return &interruptedMove{t: t, source: source, target: clusterWithHosts(t), writesLeft: writes}
}

func (m *interruptedMove) write(send func() error) error {
	if m.writesLeft == 0 {
		return errKilled
	}
	m.writesLeft--
	if m.beforeWrite != nil {
		m.beforeWrite()
	}
	err := send()
	originals, copies := hostsIn(m.t, m.source), hostsIn(m.t, m.target)
	for name := range bothHosts {
		original, inSource := originals[name]
		copied, inTarget := copies[name]
		switch {
		case original.deleting || copied.deleting:
			m.t.Fatalf("baremetal-operator can see that %s is being deleted", name)
		case copied.pause == notPaused && inSource:
			m.t.Fatalf("%s is unpaused in the target, and still in the source", name)
		case !inSource && (!inTarget || copied.state != "provisioned"):
			m.t.Fatalf("the status of %s is lost; its copy is %+v", name, copied)
		}
	}
	return err
}

func (m *interruptedMove) intercept(cluster client.WithWatch) client.Client {
	return interceptor.NewClient(cluster, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if host, ok := object.(*unstructured.Unstructured); ok {
				delete(host.Object, "status") // as an API server does
			}
			return m.write(func() error { return c.Create(ctx, object, options...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.UpdateOption) error {
			return m.write(func() error { return c.Update(ctx, object, options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return m.write(func() error { return c.Patch(ctx, object, patch, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			return m.write(func() error { return c.Delete(ctx, object, options...) })
		},
		SubResourcePatch: func(
			ctx context.Context, c client.Client, _ string, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption,
		) error {
			return m.write(func() error { return c.Status().Patch(ctx, object, patch) })
		},
	})
}

// run runs phases in order, and returns those that a kill left unfinished.
func (m *interruptedMove) run(phases ...api.MovePhase) []api.MovePhase {
	for i, phase := range phases {
		s := scopeBetween(m.intercept(m.source), m.intercept(m.target))
		want.NoError(m.t, m.source.Get(m.t.Context(), s.key("out"), s.move))
		s.stored = s.move.DeepCopy()
		err := steps[phase].run(s, m.t.Context())
		if apierrors.IsConflict(err) { // the operator tries again
			err = steps[phase].run(s, m.t.Context())
		}
		if errors.Is(err, errKilled) {
			return phases[i:]
		}
		want.NoError(m.t, err)
	}
	return nil
}

// resume runs phases with an operator that is not killed.
func (m *interruptedMove) resume(phases ...api.MovePhase) {
	m.writesLeft = -1
	m.run(phases...)
}

func (m *interruptedMove) wantHostsOnlyIn(cluster client.Client) {
	m.t.Helper()
	want.Equal(m.t, hostsIn(m.t, cluster), bothHosts)
	want.Equal(m.t, len(hostsIn(m.t, m.source))+len(hostsIn(m.t, m.target)), len(bothHosts))
}

func TestHostsSurviveAKillAfterAnyWrite(t *testing.T) {
	for writes := 0; ; writes++ {
		m := newInterruptedMove(t, writes)
		unfinished := m.run(api.MoveCopying, api.MoveDeleting, api.MoveUnpausing)
		m.resume(unfinished...)
		m.wantHostsOnlyIn(m.target)
		if unfinished == nil {
			return
		}
	}
}

func TestHostsSurviveARollbackAfterAnyWrite(t *testing.T) {
	for writes := 0; ; writes++ {
		m := newInterruptedMove(t, writes)
		unfinished := m.run(api.MoveCopying, api.MoveRollingBack)
		m.resume(api.MoveRollingBack)
		m.wantHostsOnlyIn(m.source)
		if unfinished == nil {
			return
		}
	}
}

// The first release paused no host, and copied no status.
func TestHostsThatAnOlderOperatorCopiedAreRepaired(t *testing.T) {
	m := newInterruptedMove(t, -1)
	for name, host := range bothHosts {
		copied := newHost(t, name, host.pause, "")
		annotate(copied, copiedByAnnotation, testUID)
		want.NoError(t, m.target.Create(t.Context(), copied))
	}
	for _, phase := range []api.MovePhase{api.MoveDeleting, api.MoveUnpausing} {
		want.NoError(t, steps[phase].run(scopeBetween(m.source, m.target, movedHost("running"), movedHost("held")), t.Context()))
	}
	m.wantHostsOnlyIn(m.target)
}

func TestAPauseThatTheOwnerSetsDuringTheMoveIsKept(t *testing.T) {
	pause := mergePatch(`{"metadata":{"annotations":{%q:""}}}`, hostPausedAnnotation)
	for writes := 0; ; writes++ {
		m := newInterruptedMove(t, -1)
		m.run(api.MoveCopying)
		// The owner comes between any two writes, for as long as the original exists.
		made, gone := 0, false
		m.beforeWrite = func() {
			if made++; made == writes+1 {
				gone = m.source.Patch(t.Context(), objectNamed(testNamespace, movedHost("running")), pause) != nil
			}
		}
		m.run(api.MoveDeleting, api.MoveUnpausing)
		if gone {
			return
		}
		want.Equal(t, hostsIn(t, m.target)["running"], hostState{pause: "", state: "provisioned"})
	}
}

func TestNoOriginalIsDeletedWhileACopyIsBeingDeleted(t *testing.T) {
	copied := newHost(t, "one", "", provisioned)
	annotate(copied, copiedByAnnotation, testUID)
	s := scopeBetween(clusterWithHosts(t, newHost(t, "one", "", provisioned)), clusterWithHosts(t, copied), movedHost("one"))
	want.NoError(t, s.target.Delete(t.Context(), copied))
	want.Error(t, s.deleteOriginals(t.Context()), "the copy of BareMetalHost one is gone")
	want.Equal(t, len(hostsIn(t, s.Source)), 1)
}

func TestACopyPassesTheWebhookAndCanBeDeletedWhilePaused(t *testing.T) {
	host := newHost(t, "one", "", `{"errorType":"servicing error","operationalStatus":"servicing","provisioning":{"state":"provisioned"}}`)
	want.NoError(t, prepareHostCopy(host))
	want.Equal(t, host.GetAnnotations()[hostStatusAnnotation],
		`{"errorType":"","operationalStatus":"","provisioning":{"state":"provisioned"}}`)
	want.Equal(t, len(host.GetFinalizers()), 0)
}

// Metal3's provider pauses the hosts of a paused Cluster under its own name, so the move's pause must outlast the Cluster's.
func TestHostsArePausedFirstAndUnpausedLast(t *testing.T) {
	var patched []string
	source := interceptor.NewClient(clusterWithHosts(t, newHost(t, "one", notPaused, provisioned)), interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			patched = append(patched, nameOf(object).Kind)
			if !isHost(nameOf(object)) {
				return nil
			}
			return c.Patch(ctx, object, patch, opts...)
		},
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return errKilled
		},
	})
	const metal3 = "infrastructure.cluster.x-k8s.io/v1beta2"
	s := scopeBetween(source, nil, movedCluster("acme"), movedHost("one"),
		api.MovedObject{APIVersion: metal3, Kind: "Metal3DataTemplate", Name: "a"},
		api.MovedObject{APIVersion: metal3, Kind: "Metal3DataClaim", Name: "b"})
	_, err := s.pauseSource(t.Context())
	want.Error(t, err, errKilled.Error())
	want.NoError(t, s.unpause(t.Context(), source, s.move.Status.Objects))
	others := []string{"Metal3DataClaim", "Metal3DataTemplate", "Cluster"}
	want.Equal(t, patched, slices.Concat([]string{"BareMetalHost"}, others, others, []string{"BareMetalHost"}))
}

func TestAHostThatLostItsStatusStaysPaused(t *testing.T) {
	s := scopeBetween(clusterWithHosts(t), nil, movedHost("one"))
	host := newHost(t, "one", s.pausedByMove(), "")
	annotate(host, hostStatusAnnotation, `{"provisioning":{"state":""}}`)
	s.target.Client = clusterWithHosts(t, host)
	want.Error(t, s.unpauseCopies(t.Context()), "BareMetalHost one stays paused, because it has lost its status")
	want.Equal(t, hostsIn(t, s.target)["one"].pause, s.pausedByMove())
}

func TestAHostThatIsUnpausedAtTheLastMomentIsNotCopied(t *testing.T) {
	want.Error(t, prepareHostCopy(newHost(t, "one", notPaused, provisioned)), "BareMetalHost one was unpaused during the move")
}

func TestWhichHostsCanBePaused(t *testing.T) {
	for _, test := range []struct{ pause, status, refusal string }{
		{notPaused, provisioned, ""},
		{notPaused, `{"provisioning":{"state":"registering"},"operationalStatus":"error"}`, ""},
		{notPaused, `{"provisioning":{"state":"deprovisioning"}}`, "which is deprovisioning"},
		{notPaused, `{"provisioning":{"state":"provisioned"},"operationalStatus":"servicing"}`, "which is being serviced"},
		{notPaused, "", "which has no status yet"},
		{"", `{"provisioning":{"state":"inspecting"}}`, ""},
		{"", "", ""},
	} {
		want.Error(t, checkHostIdle(newHost(t, "one", test.pause, test.status)), test.refusal)
	}
}
