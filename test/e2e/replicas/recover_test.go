//go:build lab

package replicas

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nacelle-k8s/nacelle/test/rig"
)

// cutOff drops all traffic between the replicas and the others, until the function that it returns is called.
func (f *fixture) cutOff(ordinals ...int) (heal func()) {
	rules := func(action string, ips []string) {
		for _, ip := range ips {
			for _, end := range []string{"-s", "-d"} {
				f.Hosting.Worker.Run("iptables", "-t", "mangle", action, "FORWARD", end, ip, "-p", "tcp",
					"-m", "multiport", "--ports", "2380,2381", "-j", "DROP")
			}
		}
	}
	var ips []string
	for _, ordinal := range ordinals {
		ips = append(ips, f.Pod(ordinal).Status.PodIP)
	}
	rules("-A", ips)
	return func() { rules("-D", ips) }
}

// wipe replaces the replicas' volumes and pods.
func (f *fixture) wipe(ordinals ...int) {
	for _, ordinal := range ordinals {
		f.Hosting.AddVolume()
		f.Hosting.InTenants("delete", "pvc", "data-"+f.PodName(ordinal), "--wait=false")
		f.Signal(ordinal, "server", syscall.SIGKILL)
	}
	for _, ordinal := range ordinals {
		f.Hosting.InTenants("delete", "pod", f.PodName(ordinal), "--grace-period=1")
	}
}

func (f *fixture) awaitUnready(ordinal int, reason string) {
	f.T.Helper()
	f.Eventually(fmt.Sprintf("replica %d to say %q", ordinal, reason), func() error {
		pod, err := f.Hosting.Client.CoreV1().Pods(rig.TenantNamespace).Get(f.Context(), f.PodName(ordinal), metav1.GetOptions{})
		if err != nil || pod.Status.PodIP == "" {
			return errors.New("it has no pod yet")
		}
		return rig.Contains(f.Monitor(ordinal, "/readyz").Stdout, reason)
	})
}

// recoverFromTheSurvivor takes two of three replicas away, and runs `nacelle recover` in the third. It ends the load.
func (f *fixture) recoverFromTheSurvivor() {
	const survivor = 2
	f.Must(rig.Refused(f.Nacelle(survivor, "sidecar", "recover"), "nothing to recover"))
	f.load.Stop()
	f.checkNothingLost(3)
	before, err := f.Client.CoreV1().Namespaces().List(f.Context(), metav1.ListOptions{})
	f.Must(err)

	// Replica 0 is destroyed. Replica 1 is only believed lost, and returns with its old data.
	heal := f.cutOff(1)
	f.wipe(0)
	f.awaitUnready(survivor, "nacelle recover")
	restarts := f.Container(survivor, "server").RestartCount
	f.Must(rig.Printed(f.Nacelle(survivor, "sidecar", "recover"), "has a quorum again"))
	heal()
	f.awaitHealthy(3)
	f.awaitScheduling()
	f.checkNothingLost(3)
	if now := f.Container(survivor, "server").RestartCount; now != restarts {
		f.T.Errorf("the recovery raised the survivor's restart count from %d to %d; a planned restart is not a crash", restarts, now)
	}

	watch, err := f.Client.CoreV1().Namespaces().Watch(f.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	f.Must(err)
	defer watch.Stop()
	if status, ok := (<-watch.ResultChan()).Object.(*metav1.Status); !ok || status.Code != http.StatusGone {
		f.T.Errorf("a watch from before the recovery got %v, want 410", status)
	}
}
