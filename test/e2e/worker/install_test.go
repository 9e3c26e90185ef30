//go:build lab

package worker

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// aptGet replaces apt-get, because the lab can't reach a package archive. If it is asked for the right packages, it
// puts back the files that the test moved away.
const aptGet = `#!/bin/sh
echo "$@" >> /var/log/apt-get.log
case "$*" in *install*iptables*containernetworking-plugins*) mv /root/iptables /usr/sbin/ && mv /root/cni /usr/lib/ ;; esac
`

const joinUnit = "nacelle-join.service"

// runUserData does what cloud-init does with write_files and runcmd.
func runUserData(t *testing.T, m *rig.Machine, userData string) lab.Result {
	t.Helper()
	var config struct {
		Files []struct {
			Path        string `json:"path"`
			Permissions string `json:"permissions"`
			Content     string `json:"content"`
		} `json:"write_files"`
		Commands [][]string `json:"runcmd"`
	}
	err := yaml.UnmarshalStrict([]byte(userData), &config)
	if err != nil || !strings.HasPrefix(userData, "#cloud-config\n") || len(config.Commands) != 1 {
		t.Fatalf("not the cloud-config that was expected (%v):\n%s", err, userData)
	}
	for _, file := range config.Files {
		m.WriteFile(file.Path, []byte(file.Content), 0o600)
		m.Run("chmod", file.Permissions, file.Path)
	}
	return m.Try(config.Commands[0]...)
}

// leftovers returns an error if anything of an attempt to join is still on the machine.
func leftovers(m *rig.Machine) error {
	if found := m.Shell("find /var/lib /etc/systemd/system -maxdepth 2 -name 'nacelle-join*'").Stdout; found != "" {
		return fmt.Errorf("these are left: %s", found)
	}
	return nil
}

func TestCloudInitJoinsABareMachine(t *testing.T) {
	const mirror = "mirror.lab.test/k8s"
	c := rig.Start(t, "--image-mirror", mirror)
	c.Images = []images.Image{images.Pause(t).As(mirror + "/pause:3.10"), images.CoreDNS(t).As(mirror + "/coredns/coredns:v1.14.6")}
	nat := c.Lab.NAT("nat")
	nat.AllowOnly(c.APIPort())
	m := c.Machine("bare", lab.Behind(nat))
	c.Must(rig.Printed(m.Shell("rm /usr/bin/nacelle && mv /usr/sbin/iptables /usr/lib/cni /root/")))
	m.WriteFile("/usr/local/bin/apt-get", []byte(aptGet), 0o755)

	c.Must(rig.Printed(runUserData(t, m, c.Nacelle("token", "create", "--print", "cloud-init")), "Node bare is Ready"))
	m.Run("cmp", "/usr/local/bin/nacelle", c.Binary)
	c.Must(leftovers(m))
	// The pause and CoreDNS images are available only from the mirror.
	c.Kubectl("--namespace", "kube-system", "rollout", "status", "deployment/coredns")
}

// interruptedAptGet fails its first install just after the program has appeared, as a power cut could make it.
const interruptedAptGet = `#!/bin/sh
case "$*" in *install*)
  echo "$@" >> /var/log/apt-get.log
  [ -e /usr/bin/containerd ] || { mv /root/containerd /usr/bin/; exit 100; }
esac
`

func TestCloudInitFinishesAnInterruptedInstallation(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	m.Run("mv", "/usr/bin/containerd", "/root/")
	m.WriteFile("/usr/local/bin/apt-get", []byte(interruptedAptGet), 0o755)
	c.Must(rig.Refused(runUserData(t, m, c.Nacelle("token", "create", "--print", "cloud-init")), "keeps trying"))
	c.AwaitReady("worker")
	want.Equal(t, strings.Count(string(m.ReadFile("/var/log/apt-get.log")), " containerd\n"), 2)
}

func TestCloudInitKeepsTryingAcrossARebootUntilTheTokenExpires(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	late, expiring := c.Machine("late"), c.Machine("expiring")
	lasting := c.Nacelle("token", "create", "--print", "cloud-init")
	brief := c.Nacelle("token", "create", "--print", "cloud-init", "--ttl", "20s")
	c.StopServer()
	c.Must(rig.Refused(runUserData(t, expiring, brief), "could not fetch"))
	c.Must(rig.Refused(runUserData(t, late, lasting), "could not fetch", "keeps trying"))
	late.Run("systemd-analyze", "verify", "/etc/systemd/system/"+joinUnit)
	c.Eventually("one machine to give up", func() error { return leftovers(expiring) })
	if expiring.Exists("/etc/nacelle/agent.yaml") {
		t.Error("the machine joined a server that is down")
	}

	late.PowerOff()
	late.Boot()
	c.StartServer("--dns=false")
	c.AwaitReady("late")
	c.Eventually("the token to be removed", func() error { return leftovers(late) })
}

func TestLeaveEndsTheAttemptsToJoin(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	userData := c.Nacelle("token", "create", "--print", "cloud-init")
	c.StopServer()
	c.Must(rig.Refused(runUserData(t, m, userData), "keeps trying"))
	c.Must(rig.Printed(m.Try("nacelle", "leave"), "has not joined"))
	c.Must(leftovers(m))
	c.Must(rig.Refused(m.Try("systemctl", "is-active", joinUnit)))
}

func TestAJoinByHandEndsTheAttemptsAndKeepsItsSettings(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	userData := c.Nacelle("token", "create", "--print", "cloud-init", "--node", "worker")
	// The download works, but the join doesn't.
	m.Run("sh", "-c", "mkdir /var/lib/nacelle-agent && touch /var/lib/nacelle-agent/pki")
	c.Must(rig.Refused(runUserData(t, m, userData), "not a directory", "keeps trying"))
	m.Run("systemctl", "stop", joinUnit)
	m.Run("rm", "/var/lib/nacelle-agent/pki")
	c.Join(m, "--node-label", "by=hand")
	m.Run("systemctl", "start", joinUnit)
	c.Eventually("the attempts to end", func() error { return leftovers(m) })
	c.Must(rig.Contains(string(m.ReadFile("/etc/nacelle/agent.yaml")), "hand"))
}

func TestATokenForOneNodeOutlastsAFailedAttempt(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	line := c.Nacelle("token", "create", "--node", "worker")
	m.Run("sh", "-c", "mkdir /var/lib/nacelle-agent && touch /var/lib/nacelle-agent/pki") // so the certificate can't be saved
	c.Must(rig.Refused(m.Shell(line), "not a directory"))
	c.Must(rig.Contains(c.Nacelle("token", "list"), "used by worker"))
	m.Run("rm", "/var/lib/nacelle-agent/pki")
	c.Must(rig.Printed(m.Shell(line), "Node worker is Ready"))
}

func TestJoinWaitsForTheRulesOfServices(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	const failing = "/usr/local/sbin/iptables-restore"
	m.WriteFile(failing, []byte(`#!/bin/sh
rules=$(cat)
case $rules in *KUBE-SERVICES*) echo tried >/run/tried; exit 1 ;; esac
echo "$rules" | /usr/sbin/iptables-restore "$@"
`), 0o755)
	join := m.Start("sh", "-c", c.Nacelle("token", "create"))
	c.AwaitReady("worker")
	c.Eventually("kube-proxy to fail", func() error { return rig.Printed(m.Try("cat", "/run/tried")) })
	// Progress comes after 5 s, by when a join that didn't wait would have returned.
	c.Eventually("join to say what it waits for", func() error { return rig.Contains(join.Output(), "rules for Services") })
	want.Equal(t, join.Exited(), false)
	m.Run("rm", failing)
	// Upstream's kube-proxy retries its first sync only when a Service changes, or after an hour.
	c.Kubectl("create", "service", "clusterip", "web", "--tcp=80")
	want.Equal(t, join.Wait(), 0)
	c.Must(rig.Contains(m.Run("iptables-save"), "default/kubernetes:https"))
}

func TestNoWorkerGetsAKubeletThatIsNewerThanTheServedVersion(t *testing.T) {
	served := upstream.Kubernetes(t).Minor(-1)
	c := rig.Start(t, "--dns=false", "--kubernetes-version", served)
	m := c.Machine("worker")
	line := c.Nacelle("token", "create", "--print", "script")
	c.Must(rig.Refused(m.Shell(line), "the cluster serves Kubernetes "+served, "raise the server's --kubernetes-version"))
	c.Must(leftovers(m))
}

func TestThePastedLineJoinsOneMachineOnce(t *testing.T) {
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	m.Run("rm", "/usr/bin/nacelle")
	line := c.Nacelle("token", "create", "--print", "script", "--node", "rack1-7")

	m.WriteFile("/usr/local/bin/uname", []byte("#!/bin/sh\necho riscv64\n"), 0o755)
	c.Must(rig.Refused(m.Shell(line), "the control plane's binary is for linux/", "this machine is linux/riscv64", "--worker-binary-dir"))
	m.Run("rm", "/usr/local/bin/uname")
	c.Must(leftovers(m))

	c.Must(rig.Printed(m.Shell(line), "Node rack1-7 is Ready"))
	c.Must(leftovers(m))
	c.Must(rig.Printed(m.Try("nacelle", "leave"), "has left"))
	c.Must(rig.Refused(m.Shell(line), "has been used already"))
}
