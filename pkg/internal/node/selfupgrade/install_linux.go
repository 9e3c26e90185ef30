package selfupgrade

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/lifecycle"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/nodeupgrade"
)

const (
	// maxStarts ends an attempt whose new binary keeps taking the whole machine down.
	maxStarts = 3
	// steadyTime is how long the node must stay Ready. It is as long as the kubelet takes to notice that it isn't.
	steadyTime   = 10 * time.Second
	checkPause   = 500 * time.Millisecond
	checkTimeout = 8 * time.Second
)

// Install is the work of the service. It installs the downloaded binary and restarts the agent. Unless the node then becomes
// Ready, it puts the former binary back. It can be killed at any point and run again. agentHealth asks the agent whether it is ready.
func Install(ctx context.Context, agentHealth func(context.Context) error) error {
	current, err := loadAttempt()
	if err != nil || current.Status != nodeupgrade.Installing {
		return err
	}
	if current.Failure == "" {
		err := tryNewBinary(ctx, &current, agentHealth)
		if err == nil {
			logging.Log().Info("The node is Ready with the new binary", "version", current.Target.String())
			return current.finish(ctx, nodeupgrade.Upgraded)
		}
		current.Failure = fmt.Sprintf("it went back to %s, because %v", nodeupgrade.OwnVersion(), err)
		_ = current.save() // going back needs no disk space, so it must not depend on this
	}
	logging.Log().Info("The upgrade has failed: " + current.Failure)
	if err := restoreFormerBinary(); err != nil {
		return err
	}
	if err := host.Systemctl(ctx, "restart", host.AgentUnit); err != nil {
		return err
	}
	return current.finish(ctx, nodeupgrade.Failed)
}

// finish saves the result, and waits for disk space if it must. If the service exited instead, each of its next starts would
// restart the agent again, and the kubelet would never run for long enough to free any.
func (a *attempt) finish(ctx context.Context, result nodeupgrade.Status) error {
	a.Status = result
	return lifecycle.Retry(ctx, "Saving the result of the upgrade", 10*time.Second, func(context.Context) error { return a.save() })
}

func tryNewBinary(ctx context.Context, current *attempt, agentHealth func(context.Context) error) error {
	if current.Starts++; current.Starts > maxStarts || formerIsInstalled() {
		return errors.New("the upgrade kept being interrupted")
	}
	if err := current.save(); err != nil {
		return err
	}
	cfg, err := host.LoadConfig()
	if err != nil {
		return err
	}
	client, err := host.Client(cfg.Endpoint, host.KubeletClientCert)
	if err != nil {
		return err
	}
	logging.Log().Info("Installing the new binary", "version", current.Target.String())
	if err := replaceInstalled(newBinary); err != nil && !errors.Is(err, fs.ErrNotExist) { // it is gone if an earlier start got this far
		return err
	}
	limit := current.ReadyTimeout.Duration
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := host.Systemctl(ctx, "restart", host.AgentUnit); err != nil {
		logging.Log().Error(err, "The new agent did not start; systemd keeps trying")
	}
	err = awaitSteady(ctx, func(ctx context.Context) (time.Time, error) {
		if err := agentHealth(ctx); err != nil {
			return time.Time{}, fmt.Errorf("agent: %w", err)
		}
		return checkNode(ctx, client, cfg.NodeName, current.Target.Kubernetes)
	})
	if err != nil {
		return fmt.Errorf("the new one was not Ready in %s (%w); see `journalctl -u nacelle-agent` on the machine", limit, err)
	}
	return nil
}

// awaitSteady waits until check has succeeded for steadyTime, and the kubelet has renewed its Lease meanwhile. The Ready condition
// alone proves nothing, because it outlives the former kubelet. When ctx ends, awaitSteady returns the last reason to wait.
func awaitSteady(ctx context.Context, check func(context.Context) (renewed time.Time, err error)) error {
	var since, firstRenewed time.Time
	reason := errors.New("the agent did not start")
	for lifecycle.Sleep(ctx, checkPause) {
		// A check outlives ctx, so that the reason is never just that the time is up.
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
		renewed, err := check(limited)
		cancel()
		switch {
		case err != nil:
			since, reason = time.Time{}, err
		case since.IsZero():
			since, firstRenewed, reason = time.Now(), renewed, fmt.Errorf("it has not stayed Ready for %s", steadyTime)
		case time.Since(since) < steadyTime:
		case renewed.Equal(firstRenewed):
			reason = errors.New("the kubelet doesn't renew its Lease")
		default:
			return nil
		}
	}
	return reason
}

// checkNode returns an error unless the Node is Ready with that version of the kubelet. It also returns when its Lease was renewed.
func checkNode(ctx context.Context, client kubernetes.Interface, name, kubelet string) (renewed time.Time, err error) {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return renewed, err
	}
	if found := node.Status.NodeInfo.KubeletVersion; found != kubelet {
		return renewed, fmt.Errorf("the Node still shows the kubelet %s", found)
	}
	if !nodeupgrade.IsReady(node) {
		return renewed, fmt.Errorf("kubelet: %s", cluster.ReadyCondition(node).Message)
	}
	lease, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if err == nil && lease.Spec.RenewTime != nil {
		renewed = lease.Spec.RenewTime.Time
	}
	return renewed, err
}

// restoreFormerBinary installs a link to the former binary. That keeps its own name too, because the service runs it.
func restoreFormerBinary() error {
	if formerIsInstalled() {
		return nil
	}
	const link = workDir + "/restoring"
	if err := os.Link(formerBinary, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return replaceInstalled(link)
}

func formerIsInstalled() bool {
	former, formerErr := os.Stat(formerBinary)
	installed, installedErr := os.Stat(host.InstalledBinary)
	return formerErr == nil && installedErr == nil && os.SameFile(former, installed)
}

func replaceInstalled(with string) error {
	if err := os.Rename(with, host.InstalledBinary); err != nil {
		return err
	}
	return atomicfile.Sync(filepath.Dir(host.InstalledBinary), workDir)
}
