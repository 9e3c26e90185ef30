//go:build lab && long

package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/apiload"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// rolloutTimeout is how long a whole rollout may take on a busy machine.
const rolloutTimeout = 45 * time.Minute

// follow polls a rollout until isReached returns true. It logs each change of a tenant's phase.
func (l *rolloutLab) follow(name string, isReached func(*api.NacelleRollout) bool) (rollout *api.NacelleRollout) {
	l.T.Helper()
	phases := map[string]api.TenantPhase{}
	lab.Eventually(l.T, rolloutTimeout, "rollout "+name, func() error {
		rollout = &api.NacelleRollout{}
		if err := l.planes.Read(name, rollout); err != nil {
			return err
		}
		for _, entry := range rollout.Status.Tenants {
			if phases[entry.Name] != entry.Phase && entry.Phase != api.TenantPending {
				l.T.Logf("%s %s: %s is %s %s", time.Now().Format(time.TimeOnly), name, entry.Name, entry.Phase, entry.Message)
			}
			phases[entry.Name] = entry.Phase
		}
		if isReached(rollout) {
			return nil
		}
		if rolloutHasEnded(rollout) {
			l.T.Fatalf("rollout %s has ended too early: %+v", name, rollout.Status)
		}
		return fmt.Errorf("it has %+v", rollout.Status)
	})
	return rollout
}

// countTurns samples a rollout in the background. The result stops that, and returns the most tenants that had their turn at once.
func (l *rolloutLab) countTurns(name string) (stop func() int) {
	ctx, cancel := context.WithCancel(l.T.Context())
	var sampling sync.WaitGroup
	var most int
	sampling.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			var rollout api.NacelleRollout
			if l.planes.Read(name, &rollout) == nil {
				active := slices.DeleteFunc(rollout.Status.Tenants, func(e api.RolloutTenant) bool { return len(e.HostingNodes) == 0 })
				most = max(most, len(active))
			}
		}, 250*time.Millisecond)
	})
	stop = func() int {
		cancel()
		sampling.Wait()
		return most
	}
	l.T.Cleanup(func() { stop() })
	return stop
}

func rolloutHasEnded(rollout *api.NacelleRollout) bool {
	return meta.IsStatusConditionFalse(rollout.Status.Conditions, api.RolloutConditionProgressing)
}

// rolloutHas returns a check that some tenant is in a phase.
func rolloutHas(phase api.TenantPhase) func(*api.NacelleRollout) bool {
	return func(rollout *api.NacelleRollout) bool {
		return slices.ContainsFunc(rollout.Status.Tenants, func(entry api.RolloutTenant) bool { return entry.Phase == phase })
	}
}

// killOperator sends SIGKILL to the operator. The next one takes over when the lease has run out.
func (l *rolloutLab) killOperator() {
	l.T.Helper()
	pods := l.Client.CoreV1().Pods("nacelle-system")
	running, err := pods.List(l.Context(), metav1.ListOptions{})
	l.Must(err)
	for _, pod := range running.Items {
		if pod.DeletionTimestamp == nil {
			id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
			l.Worker.Run("ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal=9", id)
			l.Must(pods.Delete(l.Context(), pod.Name, metav1.DeleteOptions{})) // so that the kubelet's back-off doesn't grow
		}
	}
}

// killOperatorIn kills the operator while a tenant is in the phase. It tries again if the phase had just ended.
func (l *rolloutLab) killOperatorIn(name string, phase api.TenantPhase) {
	l.T.Helper()
	for isHit := false; !isHit; {
		l.follow(name, rolloutHas(phase))
		l.killOperator()
		var rollout api.NacelleRollout
		l.planes.Found(name, &rollout)
		isHit = rolloutHas(phase)(&rollout)
		l.T.Logf("Killed the operator; a tenant is in %s: %t", phase, isHit)
		l.Kubectl("--namespace=nacelle-system", "rollout", "status", "deployment/nacelle-operator", "--timeout=170s")
	}
}

func (l *rolloutLab) podTemplate(namespace, name string) corev1.PodTemplateSpec {
	l.T.Helper()
	set, err := l.Client.AppsV1().StatefulSets(namespace).Get(l.Context(), "ncp-"+name, metav1.GetOptions{})
	l.Must(err)
	return set.Spec.Template
}

// startRolloutWriters starts clients that write to a tenant. The result stops them, and checks that no write was lost.
func startRolloutWriters(tenant *rig.API) (check func()) {
	tenant.Kubectl("create", "namespace", apiload.Namespace)
	load := apiload.Start(tenant.Context(), tenant.Config, time.Minute)
	tenant.T.Cleanup(load.Stop)
	return func() {
		tenant.T.Helper()
		load.Stop()
		written := load.Written()
		missing, err := apiload.Missing(tenant.Context(), tenant.Client, written)
		tenant.Must(err)
		if len(missing) > 0 || len(written) < 100 {
			tenant.T.Fatalf("of %d acknowledged writes, these are lost: %s", len(written), missing)
		}
		tenant.T.Logf("All %d acknowledged writes are kept", len(written))
	}
}

func rolloutWantServing(tenant *rig.API, running product.Build, served string) {
	tenant.T.Helper()
	info, err := tenant.Client.Discovery().ServerVersion()
	tenant.Must(err)
	want.Equal(tenant.T, [2]string{info.GitVersion, "1." + info.EmulationMinor}, [2]string{running.Version, served})
}

// TestRolloutOfTwelveTenants starts from a real build of the former minor version. The rollout that halts comes first, so that its
// canary goes back to that build.
func TestRolloutOfTwelveTenants(t *testing.T) {
	builds := map[string]product.Build{}
	for _, build := range product.Minors(t) {
		builds[build.Minor] = build
	}
	from, to := builds[upstream.Kubernetes(t).Minor(-1)], builds[upstream.Kubernetes(t).Minor(0)]
	if from.Binary == "" || to.Binary == "" {
		t.Fatal("NACELLE_TEST_MINORS must have the build under test, and that of the minor version before it")
	}
	const canary, refused = "t01", "t07"
	l := startRolloutLab(t, from.Binary, 13)
	l.installOperator(rolloutNewImage, "--set=tenantImages."+strings.ReplaceAll(from.Release, ".", `\.`)+"="+rolloutFormerImage)
	var names []string
	tenants := map[string]*rig.API{}
	for i := 1; i <= 13; i++ { // twelve are upgraded, and one is refused
		names = append(names, fmt.Sprintf("t%02d", i))
	}
	for batch := range slices.Chunk(names, 3) {
		for _, name := range batch {
			l.create(name, from.Release, "")
		}
		for _, name := range batch {
			tenants[name] = l.connect(name)
			tenants[name].Kubectl("create", "configmap", "written-before")
		}
	}
	workers := map[string]*rig.Machine{}
	for _, name := range []string{canary, "t05", "t10"} {
		workers[name] = l.Machine("worker-" + name)
		workers[name].Run("ln", "-sf", from.Binary, "/usr/bin/nacelle")
		l.Tenant("ncp-" + name).JoinWorker(workers[name])
	}
	// This kubelet would be too far behind the new version.
	tenants[refused].Apply("{apiVersion: v1, kind: Node, metadata: {name: old}}")
	tenants[refused].Kubectl("patch", "node/old", "--subresource=status", "--type=merge",
		fmt.Sprintf(`--patch={"status": {"nodeInfo": {"kubeletVersion": "v%s.1"}}}`, upstream.Kubernetes(t).Minor(-4)))
	untouched := func(name string) string {
		return fmt.Sprint(l.planes.Holds(name, api.Configured).Generation, l.Tenant("ncp-"+name).Pod(0).UID)
	}
	before := map[string]string{}
	for _, name := range names {
		before[name] = untouched(name)
	}

	t.Log("The canary loses its worker after the first step, goes back, and halts the rest.")
	template, checkWrites := l.podTemplate(rig.TenantNamespace, canary), startRolloutWriters(tenants[canary])
	l.planes.SetRollout("halts", "selector: {}, version: %s, maxPerNode: 3, soak: 1h, gracePeriod: 60s", to.Release)
	l.follow("halts", func(r *api.NacelleRollout) bool {
		return rolloutHas(api.TenantSoaking)(r) && strings.HasPrefix(r.Status.Tenants[0].Message, "healthy for")
	})
	l.planes.Expect(canary, api.Upgrading, api.ReasonWaitingForRollout, "tenants/halts")
	rolloutWantServing(tenants[canary], to, from.Minor)
	workers[canary].Run("systemctl", "stop", "nacelle-agent")
	l.killOperatorIn("halts", api.TenantGoingBack)
	halted := l.follow("halts", rolloutHasEnded)
	want.Equal(t, halted.Status.Phase, api.RolloutHalted)
	l.Must(rig.Contains(halted.Status.Message, "tenants/t01: it got worse", "worker-t01", "1 went back, 12 pending"))
	want.Equal(t, l.awaitReleased(canary).Spec.Version, from.Release)
	want.Equal(t, l.podTemplate(rig.TenantNamespace, canary), template)
	rolloutWantServing(tenants[canary], from, from.Minor)
	checkWrites()
	for _, name := range names[1:] {
		want.Equal(t, untouched(name), before[name])
	}
	workers[canary].Run("systemctl", "start", "nacelle-agent")
	tenants[canary].AwaitReady("worker-" + canary)

	t.Log("Another rollout takes the fleet up, and the operator is killed in each phase.")
	checkWrites = startRolloutWriters(tenants["t05"])
	mostAtOnce := l.countTurns("finishes")
	l.planes.SetRollout("finishes", "selector: {}, version: %s, maxConcurrent: 4, maxPerNode: 3, soak: 20s", to.Release)
	for _, phase := range []api.TenantPhase{
		api.TenantRehearsing, api.TenantReplacingImage, api.TenantSoaking, api.TenantRaisingVersion, api.TenantUpgradingNodes,
	} {
		l.killOperatorIn("finishes", phase)
	}
	done := l.follow("finishes", rolloutHasEnded)
	want.Equal(t, done.Status.Message, "12 upgraded, 1 skipped")
	want.Equal(t, mostAtOnce(), 3)
	checkWrites()
	for _, entry := range done.Status.Tenants {
		plane := l.awaitReleased(entry.Name)
		tenants[entry.Name].Kubectl("get", "configmap", "written-before")
		if entry.Name == refused {
			l.Must(rig.Contains(entry.Message, "the rehearsal failed", "kubelet/old"))
			want.Equal(t, untouched(refused), before[refused])
			rolloutWantServing(tenants[refused], from, from.Minor)
			continue
		}
		want.Equal(t, plane.Spec.Version, to.Release)
		rolloutWantServing(tenants[entry.Name], to, to.Minor)
	}
	for name, worker := range workers {
		node := tenants[name].Node(worker.NodeName)
		want.Equal(t, node.Status.NodeInfo.KubeletVersion, to.Version)
		want.Equal(t, node.Spec.Unschedulable, false)
	}
}

// rolloutBreakNewPods makes the server in a StatefulSet's new pod exit at once, which no rehearsal can foresee.
const rolloutBreakNewPods = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: break}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - {name: new, expression: "object.spec.containers[0].name == 'server' && object.spec.containers[0].image.endsWith(':v2')"}
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/containers/0/args/-', value: '--broken'}]"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: break}
spec: {policyName: break}
`

// TestRolloutGoesBackWithinAMinorVersion has one tenant with three replicas, and one that the operator reaches through spec.hosting.
func TestRolloutGoesBackWithinAMinorVersion(t *testing.T) {
	l := startRolloutLab(t, product.Binary(t), 4)
	l.installOperator(rolloutFormerImage)
	former := "v" + upstream.Kubernetes(t).Minor(0) + ".0"
	l.Kubectl("create", "namespace", "pods")
	l.planes.PutKubeconfig("hosting", fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: c,
  contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: %s}}],
  clusters: [{name: c, cluster: {server: "https://%s", certificate-authority-data: %s}}]}`, l.adminOf("pods"), l.APIPort(),
		l.Kubectl("config", "view", "--raw", "--output=jsonpath={.clusters[0].cluster.certificate-authority-data}")))
	l.create("three", former, "replicas: 3")
	l.create("far", former, "hosting: {kubeconfigSecret: {name: hosting}, namespace: pods}")
	three, far := l.connect("three"), l.connect("far")
	l.InTenants("label", "ncp/three", "name=three")
	l.InTenants("label", "ncp/far", "name=far")
	l.installOperator(rolloutNewImage)
	threeBefore, farBefore := l.podTemplate(rig.TenantNamespace, "three"), l.podTemplate("pods", "far")
	checkThree, checkFar := startRolloutWriters(three), startRolloutWriters(far)

	t.Log("A new pod that never becomes ready is replaced by a former one.")
	l.Apply(rolloutBreakNewPods)
	l.planes.SetRollout("broken", "selector: {matchLabels: {name: three}}, operatorImage: true")
	l.Must(rig.Contains(l.follow("broken", rolloutHasEnded).Status.Message, "keeps restarting", "--broken", "1 went back"))
	want.Equal(t, *l.awaitReleased("three").Status.ReadyReplicas, 3)
	want.Equal(t, l.podTemplate(rig.TenantNamespace, "three"), threeBefore)
	checkThree()
	l.Kubectl("delete", "mutatingadmissionpolicybinding", "break")

	t.Log("A crash during the soak undoes a patch version, although the operator now has the new image for the former version too.")
	target := "version: " + l.version
	if former == l.version { // this minor version has no earlier patch
		target = "operatorImage: true"
	}
	l.planes.SetRollout("crashes", "selector: {matchLabels: {name: far}}, soak: 1h, %s", target)
	soaking := l.follow("crashes", rolloutHas(api.TenantSoaking))
	want.Equal(t, soaking.Status.Tenants[0].HostingNodes, []string{l.APIPort().String() + "/host"})
	l.planes.SetRollout("waits", "selector: {matchLabels: {name: far}}, soak: 1h, %s", target)
	l.planes.ExpectRollout("waits", "Waiting", "waiting for NacelleRollout tenants/crashes")
	l.Must(rig.Printed(l.TenantIn("pods", "ncp-far").Signal(0, "server", syscall.SIGKILL)))
	l.Must(rig.Contains(l.follow("crashes", rolloutHasEnded).Status.Message, "restarted during the soak", "1 went back"))
	want.Equal(t, l.podTemplate("pods", "far"), farBefore)

	t.Log("The rollout that waited takes the tenant. It is deleted while the operator is down, and the tenant goes back.")
	l.follow("waits", rolloutHas(api.TenantSoaking))
	want.Equal(t, l.podTemplate("pods", "far").Spec.Containers[0].Image, rolloutNewImage)
	l.killOperator()
	l.planes.Remove("waits", &api.NacelleRollout{})
	want.Equal(t, l.awaitReleased("far").Spec.Version, former)
	want.Equal(t, l.podTemplate("pods", "far"), farBefore)
	l.Kubectl("--namespace=pods", "rollout", "status", "statefulset/ncp-far", "--timeout=170s")
	l.connect("far")
	checkFar()
}

// adminOf returns the token of a new account that has the role admin in a namespace.
func (l *rolloutLab) adminOf(namespace string) string {
	l.T.Helper()
	l.Kubectl("--namespace", namespace, "create", "serviceaccount", "admin")
	l.Kubectl("--namespace", namespace, "create", "rolebinding", "admin", "--clusterrole=admin", "--serviceaccount="+namespace+":admin")
	return l.Kubectl("--namespace", namespace, "create", "token", "admin", "--duration=3h")
}
