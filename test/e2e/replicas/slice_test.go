//go:build lab

package replicas

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

// TestScalingAndRecoveringWithAWorker scales a tenant up and down, kills a replica, and recovers from a lost quorum.
func TestScalingAndRecoveringWithAWorker(t *testing.T) {
	f := start(t, 1, "--set", "backups.allowRemote=true")
	f.JoinWorker(f.Hosting.Machine("worker", lab.Behind(f.Hosting.Lab.NAT("nat"))))
	f.RunPods(rig.WebPod("web", "worker"))
	first := f.Pod(0).UID
	f.Must(rig.Refused(f.Hosting.TryHelm("template", "ha", rig.RepoPath(t, "deploy/charts/nacelle"), "--set", "replicas=2"), "use 1 or 3"))

	f.scale(3)
	f.checkLogsThroughEveryReplica()
	f.checkTheAdminsWorkFromAfar()
	f.scale(1)
	f.AwaitLogsAndExec("web")
	f.scale(3) // on the volumes that were left over
	if crashes, planned := f.ServerRestarts(0); f.Pod(0).UID != first || crashes+planned != 0 {
		t.Error("scaling restarted replica 0")
	}

	f.step("kill the controllers' replica", 3, func() {
		f.failOver(func() { f.Must(rig.Printed(f.Signal(f.leaseHolder(), "server", syscall.SIGKILL))) })
	})
	f.checkLogsThroughEveryReplica()
	f.checkEveryReplicaNamesTheControllersProblem()

	began := time.Now()
	f.recoverFromTheSurvivor()
	t.Logf("the recovery and its checks took %s", time.Since(began).Round(time.Second))
	f.AwaitLogsAndExec("web")
}

// Only one replica runs the controllers, but a user may ask any of them for the status.
func (f *fixture) checkEveryReplicaNamesTheControllersProblem() {
	f.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-accounts}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}]}
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-accounts}
spec: {policyName: no-accounts, validationActions: [Deny]}
`)
	for ordinal := range 3 {
		f.Eventually(fmt.Sprint("replica ", ordinal, " to name the problem"), func() error {
			f.Kubectl("delete", "serviceaccount", "default", "--ignore-not-found", "--wait=false") // again, until the policy is in force
			return rig.Refused(f.Nacelle(ordinal, "server", "status"), "the ServiceAccount default/default doesn't exist")
		})
	}
	f.Kubectl("delete", "validatingadmissionpolicybinding", "no-accounts")
	f.awaitHealthy(3)
}
