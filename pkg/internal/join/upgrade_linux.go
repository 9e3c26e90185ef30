package join

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nacelle-k8s/nacelle/pkg/internal/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/selfbinary"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

const downloadTimeout = 30 * time.Minute

// Upgrade replaces this worker's binary with the control plane's, and restarts the agent. Pods keep running.
func Upgrade(ctx context.Context, progress io.Writer) error {
	if os.Geteuid() != 0 || !exists(worker.ConfigFile) {
		return errors.New("`nacelle join` has not joined this machine, or you are not root\nNodes that kubeadm joined follow the server's --agent-image")
	}
	cfg, err := worker.LoadConfig()
	if err != nil {
		return err
	}
	client, err := worker.Client(cfg.Endpoint, worker.AgentCert)
	if err != nil {
		return err
	}
	info, err := fetchBinaryInfo(ctx, client.RESTClient())
	if err != nil {
		return explainConnection(cfg.Endpoint, err)
	}
	if info.Platform != selfbinary.Platform {
		return fmt.Errorf("the control plane's binary is for %s, and this machine is %s\nBuild nacelle %s for it, and run the join line again with that", info.Platform, selfbinary.Platform, info.Version)
	}

	underSystemd := exists(unitFile)
	target := installedBinary
	if !underSystemd {
		if target, err = os.Executable(); err != nil {
			return err
		}
	}
	if !hasDigest(target, info.SHA256) {
		fmt.Fprintf(progress, "Downloading nacelle %s (%d MiB)\n", info.Version, info.Size>>20)
		if err := download(ctx, client.RESTClient(), info, target); err != nil {
			return fmt.Errorf("downloading the binary: %w\nNothing was changed; run `nacelle upgrade` again", err)
		}
	}
	pid, _ := os.ReadFile(worker.PIDFile)
	switch {
	case agent.IsRunning() && hasDigest("/proc/"+string(pid)+"/exe", info.SHA256):
		fmt.Fprintf(progress, "This node already runs the control plane's nacelle, %s\n", info.Version)
		return nil
	case !underSystemd:
		fmt.Fprintf(progress, "%s is now nacelle %s; restart the agent to run it\n", target, info.Version)
		return nil
	}
	if err := systemctl(ctx, "restart", unitName); err != nil {
		return err
	}
	if err := awaitAgent(ctx, agent.Health); err != nil {
		return err
	}
	fmt.Fprintf(progress, "This node now runs nacelle %s\n", info.Version)
	return nil
}

func fetchBinaryInfo(ctx context.Context, server rest.Interface) (info selfbinary.Info, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // the server first hashes its binary
	defer cancel()
	data, err := server.Get().AbsPath(cluster.BinaryInfoPath).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	return info, err
}

func hasDigest(path, want string) bool {
	found, _, err := selfbinary.Digest(path)
	return err == nil && found == want
}

// download replaces target only with a file that is whole and that runs here.
func download(ctx context.Context, server rest.Interface, info selfbinary.Info, target string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	body, err := server.Get().AbsPath(cluster.BinaryPath).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return atomicfile.Copy(target, io.LimitReader(body, info.Size), 0o755, func(downloaded string) error {
		if !hasDigest(downloaded, info.SHA256) {
			return errors.New("its SHA-256 is not what the server announced")
		}
		if err := exec.CommandContext(ctx, downloaded, "version").Run(); err != nil {
			return fmt.Errorf("it does not run on this machine: %w", err)
		}
		return nil
	})
}
