//go:build lab

package replicas

import (
	"syscall"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

func TestScalingUnderWritesWithAWorker(t *testing.T) {
	f := start(t, 1)
	f.JoinWorker(f.Hosting.Machine("worker", lab.Behind(f.Hosting.Lab.NAT("nat"))))
	f.RunPods(rig.WebPod("web", "worker"))
	first := f.Pod(0).UID
	f.Must(rig.Refused(f.Hosting.TryHelm("template", "ha", rig.RepoPath(t, "deploy/charts/nacelle"), "--set", "replicas=2"), "use 1 or 3"))

	f.scale(3)
	f.checkLogsThroughEveryReplica()
	f.scale(1)
	f.AwaitLogsAndExec("web")
	f.scale(3) // on the volumes that were left over
	if f.Pod(0).UID != first || f.Container(0, "server").RestartCount != 0 {
		t.Error("scaling restarted replica 0")
	}

	f.step("kill the controllers' replica", 3, func() {
		f.failOver(func() { f.Must(rig.Printed(f.Signal(f.leaseHolder(), "server", syscall.SIGKILL))) })
	})
	f.checkLogsThroughEveryReplica()
}
