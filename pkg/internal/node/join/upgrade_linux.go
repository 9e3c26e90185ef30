package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/node/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/selfupgrade"
)

// Upgrade replaces this worker's binary with the control plane's, and restarts the agent. Pods keep running.
func Upgrade(ctx context.Context, progress io.Writer) error {
	if os.Geteuid() != 0 || !exists(host.ConfigFile) {
		return errors.New("`nacelle join` has not joined this machine, or you are not root\n" +
			"On nodes that kubeadm joined, the agent is upgraded through the server's --agent-image")
	}
	cfg, err := host.LoadConfig()
	if err != nil {
		return err
	}
	client, err := host.Client(cfg.Endpoint, host.AgentCert)
	if err != nil {
		return err
	}
	info, err := selfupgrade.FetchInfo(ctx, client.RESTClient())
	if err != nil {
		return explainConnectionError(cfg.Endpoint, err)
	}
	if err := selfupgrade.CheckOffer(info); err != nil {
		return err
	}

	underSystemd := exists(host.AgentUnitFile)
	target := host.InstalledBinary
	if !underSystemd {
		target, err = os.Executable()
		if err != nil {
			return err
		}
	}
	if selfupgrade.HasDigest(target, info.SHA256) {
		if err := selfupgrade.CheckVersion(ctx, target, info); err != nil {
			return fmt.Errorf("this node already has the binary that the server offers, but %w", err)
		}
	} else {
		fmt.Fprintf(progress, "Downloading nacelle %s (%d MiB)\n", info.Version, info.Size>>20)
		if err := selfupgrade.Download(ctx, client.RESTClient(), info, target); err != nil {
			return fmt.Errorf("downloading the binary: %w\nNothing was changed; run `nacelle upgrade` again", err)
		}
	}
	pid, _ := os.ReadFile(host.PIDFile)
	switch {
	case agent.IsRunning() && selfupgrade.HasDigest("/proc/"+string(pid)+"/exe", info.SHA256):
		fmt.Fprintf(progress, "This node already runs the control plane's nacelle, %s\n", info.Version)
		return nil
	case !underSystemd:
		fmt.Fprintf(progress, "%s is now nacelle %s; restart the agent to run it\n", target, info.Version)
		return nil
	}
	if err := host.Systemctl(ctx, "restart", host.AgentUnit); err != nil {
		return err
	}
	if err := waitForAgent(ctx, defaultTimeout, progress, agent.Health); err != nil {
		return err
	}
	fmt.Fprintf(progress, "This node now runs nacelle %s\n", info.Version)
	return nil
}
