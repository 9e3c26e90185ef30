package join

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/selfbinary"
)

const (
	modulesFile = "/etc/modules-load.d/nacelle.conf"
	sysctlFile  = "/etc/sysctl.d/90-nacelle.conf"
	// logindFile is written by the kubelet, so that it may delay a shutdown until the pods have stopped.
	logindFile = "/etc/systemd/logind.conf.d/99-kubelet.conf"
)

// unit is the agent's systemd unit. It contains no user input, because all settings are in the config file.
const unit = `[Unit]
Description=Nacelle agent: kubelet, kube-proxy, pod network and tunnel
Wants=network-online.target
After=network-online.target containerd.service crio.service
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=` + host.InstalledBinary + ` agent --config ` + host.ConfigFile + `
Restart=always
RestartSec=2
KillMode=mixed
OOMScoreAdjust=-999
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`

func hasSystemd() bool { return exists("/run/systemd/system") }

func unitIsActive(ctx context.Context) bool {
	return host.Systemctl(ctx, "is-active", host.AgentUnit) == nil
}

// install installs the binary, the systemd unit and the kernel's settings, and starts or restarts the agent. The agent
// then also starts at every boot.
func install(ctx context.Context, network cluster.Network) error {
	if err := installBinary(); err != nil {
		return fmt.Errorf("installing %s: %w", host.InstalledBinary, err)
	}
	var sysctls strings.Builder
	for _, sysctl := range host.Sysctls(network) {
		fmt.Fprintf(&sysctls, "%s = %d\n", sysctl.Name, sysctl.Value)
	}
	for path, content := range map[string]string{
		modulesFile:        strings.Join(host.Modules, "\n") + "\n",
		sysctlFile:         sysctls.String(),
		host.AgentUnitFile: unit,
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := atomicfile.Write(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"daemon-reload"}, {"enable", host.AgentUnit}, {"restart", host.AgentUnit}} {
		if err := host.Systemctl(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// installBinary copies the running executable to host.InstalledBinary, unless it is running from there.
func installBinary() error {
	self, err := selfbinary.Open()
	if err != nil {
		return err
	}
	defer self.Close()
	running, err := self.Stat()
	if err != nil {
		return err
	}
	installed, err := os.Stat(host.InstalledBinary)
	if err == nil && os.SameFile(running, installed) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(host.InstalledBinary), 0o755); err != nil {
		return err
	}
	return atomicfile.Copy(host.InstalledBinary, self, 0o755, nil)
}
