package join

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/selfbinary"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const (
	installedBinary = "/usr/local/bin/nacelle"
	// This file says that the binary is ours to remove, not one that the user put there.
	binaryIsOurs = worker.StateDir + "/installed-binary"

	unitName    = "nacelle-agent.service"
	unitFile    = "/etc/systemd/system/" + unitName
	modulesFile = "/etc/modules-load.d/nacelle.conf"
	sysctlFile  = "/etc/sysctl.d/90-nacelle.conf"
)

// unit holds no text of the user's: all settings are in the config file.
const unit = `[Unit]
Description=Nacelle agent: kubelet, kube-proxy, pod network and tunnel
Wants=network-online.target
After=network-online.target containerd.service crio.service
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=` + installedBinary + ` agent --config ` + worker.ConfigFile + `
Restart=always
RestartSec=2
KillMode=mixed
OOMScoreAdjust=-999
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`

func hasSystemd() bool { return exists("/run/systemd/system") }

func systemctl(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}

func unitIsActive(ctx context.Context) bool { return systemctl(ctx, "is-active", unitName) == nil }

// install makes the agent run now and after every boot.
func install(ctx context.Context, network cluster.Network) error {
	if err := installBinary(); err != nil {
		return fmt.Errorf("installing %s: %w", installedBinary, err)
	}
	var sysctls strings.Builder
	for _, sysctl := range worker.Sysctls(network) {
		fmt.Fprintf(&sysctls, "%s = %s\n", sysctl.Name, sysctl.Value)
	}
	for path, content := range map[string]string{
		modulesFile: strings.Join(worker.Modules, "\n") + "\n",
		sysctlFile:  sysctls.String(),
		unitFile:    unit,
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := atomicfile.Write(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, args := range [][]string{{"daemon-reload"}, {"enable", unitName}, {"restart", unitName}} {
		if err := systemctl(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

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
	installed, err := os.Stat(installedBinary)
	if err == nil && os.SameFile(running, installed) {
		return nil
	}
	if errors.Is(err, os.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(installedBinary), 0o755), atomicfile.Write(binaryIsOurs, nil, 0o600)); err != nil {
			return err
		}
	}
	return atomicfile.Copy(installedBinary, self, 0o755, nil)
}
