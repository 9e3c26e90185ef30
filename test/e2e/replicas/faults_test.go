//go:build lab && long

package replicas

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/rig"
)

// kill ends the pods at once, with no chance for a leadership transfer.
func (f *fixture) kill(ordinals ...int) {
	args := []string{"delete", "pod", "--force", "--grace-period=0"}
	for _, ordinal := range ordinals {
		f.Signal(ordinal, "server", syscall.SIGKILL)
		args = append(args, f.PodName(ordinal))
	}
	f.Hosting.InTenants(args...)
}

func TestLosingPodsAndVolumes(t *testing.T) {
	f := start(t, 3) // three sidecars race for the identity
	for ordinal := range 3 {
		f.step(fmt.Sprint("kill pod ", ordinal), 3, func() { f.failOver(func() { f.kill(ordinal) }) })
	}
	f.step("kill all pods", 3, func() { f.kill(0, 1, 2) })
	f.step("wipe a volume", 3, func() { f.wipe(f.etcdLeader()) })
	f.step("wipe replica 0 while the others are unreachable", 3, func() {
		heal := f.cutOff(1, 2)
		f.wipe(0)
		f.awaitUnready(0, "has no data, and waits")
		f.Must(rig.Refused(f.Nacelle(0, "sidecar", "recover"), "no complete copy of the cluster's data"))
		heal()
	})
	f.step("scale to 0 and back", 3, func() {
		f.Helm("--set", "replicas=0")
		f.Hosting.InTenants("wait", "--for=delete", "pods", "--selector=app.kubernetes.io/name=nacelle", "--timeout=170s")
		// Two members never left, and their volumes may have writes that replica 0 lacks.
		f.Helm("--set", "replicas=1")
		f.awaitUnready(0, "set replicas back to 3")
		f.Must(rig.Refused(f.Nacelle(0, "sidecar", "recover"), "set replicas back to 3"))
		f.Helm("--set", "replicas=3")
	})
	f.step("scale down while a replica is stuck", 1, func() {
		f.Signal(2, "server", syscall.SIGSTOP)
		f.Helm("--set", "replicas=1")
		f.Hosting.InTenants("wait", "--for=delete", "pod", f.PodName(1), "--timeout=170s")
		f.Hosting.InTenants("delete", "pod", f.PodName(2), "--grace-period=1", "--ignore-not-found")
	})
	f.scale(3)
}

func TestPartitionsAndRollingRestarts(t *testing.T) {
	f := start(t, 3)
	for name, pick := range map[string]func() int{"etcd's leader": f.etcdLeader, "the controllers' replica": f.leaseHolder} {
		ordinal := pick()
		container := f.Container(ordinal, "server").ContainerID
		f.step("cut off "+name, 3, func() {
			var heal func()
			f.failOver(func() { heal = f.cutOff(ordinal) })
			f.awaitUnready(ordinal, "no quorum")
			f.Must(rig.Refused(f.Nacelle(ordinal, "sidecar", "status"), "no quorum"))
			heal()
		})
		if f.Container(ordinal, "server").ContainerID != container {
			t.Errorf("%s exited when it was cut off", name)
		}
	}

	seen := f.step("rolling restart", 3, func() {
		f.Helm("--set", "podAnnotations.round=two")
		f.Hosting.InTenants("rollout", "status", "statefulset/ha")
	})
	if len(seen.FailedReads) > 0 {
		t.Errorf("reads failed in a rolling restart: %v", seen.FailedReads)
	}
	for ordinal := range 3 {
		if log := f.Hosting.InTenants("logs", f.PodName(ordinal)); strings.Contains(log, "Joining") {
			t.Errorf("replica %d lost its membership in a restart:\n%s", ordinal, log)
		}
	}
}

// TestOutlastingALostQuorum checks that replicas survive two minutes without a quorum, and then reconnect quickly.
func TestOutlastingALostQuorum(t *testing.T) {
	f := start(t, 3)
	// This is longer than the liveness probe tolerates failures.
	f.step("lose the quorum for two minutes", 3, func() {
		heal := f.cutOff(1, 2)
		for until := time.Now().Add(2 * time.Minute); time.Now().Before(until); <-time.After(5 * time.Second) {
			f.awaitUnready(0, "no quorum")
		}
		heal()
		// TCP alone would take over 80 s to try again by now.
		back := f.Eventually("the quorum", func() error { return rig.Printed(f.Monitor(0, "/readyz"), "ok") })
		t.Logf("ready again after %s", back)
		if back > time.Minute {
			t.Error("the members kept their dead connections")
		}
	})
	for ordinal := range 3 {
		if crashes, planned := f.ServerRestarts(ordinal); crashes+planned != 0 {
			t.Errorf("replica %d exited while it had no quorum", ordinal)
		}
	}
}
