package host

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// `nacelle join` installs the binary and the agent's service here.
const (
	InstalledBinary = "/usr/local/bin/nacelle"
	UnitDir         = "/etc/systemd/system"
	AgentUnit       = "nacelle-agent.service"
	AgentUnitFile   = UnitDir + "/" + AgentUnit
)

// Systemctl runs systemctl. Its error includes the output.
func Systemctl(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}
