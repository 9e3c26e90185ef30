//go:build lab

package worker

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// The lab reaches no package archive. This puts back what the test moved away, if asked for the right packages.
const aptGet = `#!/bin/sh
echo "$@" >> /var/log/apt-get.log
case "$*" in *install*iptables*containernetworking-plugins*) mv /root/iptables /usr/sbin/ && mv /root/cni /usr/lib/ ;; esac
`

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
	if err := yaml.UnmarshalStrict([]byte(userData), &config); err != nil || !strings.HasPrefix(userData, "#cloud-config\n") || len(config.Commands) != 1 {
		t.Fatalf("not the cloud-config that was expected (%v):\n%s", err, userData)
	}
	for _, file := range config.Files {
		m.WriteFile(file.Path, []byte(file.Content), 0o600)
	}
	return m.Try(config.Commands[0]...)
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
	userData := c.Nacelle("token", "create", "--print", "cloud-init")

	m.WriteFile("/usr/local/bin/uname", []byte("#!/bin/sh\necho riscv64\n"), 0o755)
	c.Must(rig.Refused(runUserData(t, m, userData), "the control plane's binary is for linux/", "this machine is linux/riscv64"))
	m.Run("rm", "/usr/local/bin/uname")

	c.Must(rig.Printed(runUserData(t, m, userData), "Node bare is Ready"))
	m.Run("cmp", "/usr/local/bin/nacelle", c.Binary)
	if m.Exists("/run/nacelle-join/token") {
		t.Error("the token was left on the machine")
	}
	// Neither pause nor CoreDNS can be had but from the mirror.
	c.Kubectl("--namespace", "kube-system", "rollout", "status", "deployment/coredns")
}

func TestUpgradeBringsTheServersBinaryAndKeepsPods(t *testing.T) {
	older := upstream.Program{
		Name: "nacelle-older", Package: "./cmd/nacelle", Variables: []string{"github.com/nacelle-k8s/nacelle/pkg/internal/version.release=v0.0.1-older"},
	}.Path(t)
	c := rig.Start(t, "--dns=false")
	m := c.Machine("worker")
	m.Run("ln", "-sf", older, "/usr/bin/nacelle")
	c.Join(m)
	c.RunPods(rig.WebPod("web", "worker"))
	container := c.ContainerID("web")
	c.Must(rig.Contains(c.Nacelle("status"), "v0.0.1-older"))

	c.Must(rig.Printed(m.Try("nacelle", "upgrade"), "This node now runs"))
	m.Run("cmp", "/usr/local/bin/nacelle", c.Binary)
	c.AwaitLogsAndExec("web")
	if status := c.Nacelle("status"); strings.Contains(status, "v0.0.1-older") || !strings.Contains(status, "connected") {
		t.Errorf("status after the upgrade:\n%s", status)
	}
	if c.ContainerID("web") != container {
		t.Error("the upgrade restarted a container")
	}
	c.Must(rig.Printed(m.Try("nacelle", "upgrade"), "already runs"))
}
