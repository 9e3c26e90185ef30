package join

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// Leave undoes Join, and removes the node's pods. If it fails halfway, it can be run again.
func Leave(ctx context.Context, progress io.Writer) error {
	switch {
	case os.Geteuid() != 0:
		return errors.New("leaving needs root; run it with sudo")
	case !exists(worker.ConfigFile) && exists(worker.KubeadmKubeconfig):
		return errors.New("kubeadm joined this machine, not nacelle; undo that with `kubeadm reset`")
	case !exists(worker.ConfigFile) && !exists(unitFile):
		fmt.Fprintln(progress, "This machine has not joined a cluster")
		return os.RemoveAll(worker.StateDir) // what an interrupted join may have left
	}
	// A damaged file must not keep a machine from leaving; the defaults fill its gaps.
	cfg, _ := worker.LoadConfig()
	_ = cfg.Complete()

	if err := stopAgent(ctx); err != nil {
		return err
	}
	if err := reportGone(ctx, cfg); err != nil {
		fmt.Fprintf(progress, "Could not tell the cluster, which will notice by itself: %v\n", err)
	}
	runtime, err := worker.InspectRuntime(ctx, cfg.CRISocket)
	if err != nil {
		fmt.Fprintf(progress, "No runtime answers at %s, so no pod was stopped\n", cfg.CRISocket)
	} else if err := worker.RemovePods(ctx, cfg.CRISocket); err != nil {
		return fmt.Errorf("removing the pods: %w\nRun `nacelle leave` again", err)
	}
	if err := errors.Join(agent.RemoveNetwork(ctx, runtime.CNIConfigDir), emptyKubeletDir()); err != nil {
		return fmt.Errorf("%w\nMend that, and run `nacelle leave` again", err)
	}
	if err := removeFiles(ctx); err != nil {
		return err
	}
	fmt.Fprintf(progress, "This machine has left. To forget it in the cluster too: kubectl delete node %s\n", cfg.NodeName)
	return nil
}

func stopAgent(ctx context.Context) error {
	if exists(unitFile) && hasSystemd() {
		if err := systemctl(ctx, "disable", "--now", unitName); err != nil {
			return err
		}
	}
	if !agent.IsRunning() {
		return nil
	}
	// One in the foreground. It holds the lock, so the PID that it wrote is still its own.
	text, _ := os.ReadFile(worker.PIDFile)
	pid, err := strconv.Atoi(string(text))
	if err == nil && pid > 0 {
		err = syscall.Kill(pid, syscall.SIGTERM)
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
			return !agent.IsRunning(), nil
		})
	}
	if err != nil {
		return fmt.Errorf("stopping the agent: %w\nStop it yourself, and run `nacelle leave` again", err)
	}
	return nil
}

// reportGone frees the node's name at once. A node may not delete itself.
func reportGone(ctx context.Context, cfg worker.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client, err := worker.Client(cfg.Endpoint, worker.KubeletClientCert)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1apply.Node(cfg.NodeName).WithStatus(corev1apply.NodeStatus().WithConditions(
		corev1apply.NodeCondition().WithType(corev1.NodeReady).WithStatus(corev1.ConditionUnknown).
			WithReason("NodeLeft").WithMessage("The machine ran `nacelle leave`.").WithLastTransitionTime(metav1.Now()))))
	if err != nil {
		return err
	}
	if _, err = client.CoreV1().Nodes().PatchStatus(ctx, cfg.NodeName, patch); apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// emptyKubeletDir deletes nothing while anything is mounted below it: that would be a volume's data.
func emptyKubeletDir() error {
	dir, err := filepath.EvalSymlinks(worker.KubeletDir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	below := func() ([]*mountinfo.Info, error) {
		mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
		return slices.DeleteFunc(mounts, func(mount *mountinfo.Info) bool { return mount.Mountpoint == dir }), err
	}
	mounts, _ := below()
	for _, mount := range slices.Backward(mounts) {
		_ = syscall.Unmount(mount.Mountpoint, 0) // what matters is what remains
	}
	if mounts, err = below(); err != nil {
		return err
	} else if len(mounts) > 0 {
		return fmt.Errorf("%s is busy and can't be unmounted", mounts[0].Mountpoint)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}

// removeFiles takes the config file last, since that is how a rerun knows that there is work left.
func removeFiles(ctx context.Context) error {
	paths := []string{unitFile, modulesFile, sysctlFile, "/var/log/pods", "/var/log/containers"}
	if exists(binaryIsOurs) {
		paths = append(paths, installedBinary)
	}
	for _, path := range append(paths, worker.StateDir, worker.ConfigFile) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	// These stay if they hold files of the user's.
	_ = os.Remove(worker.KubeletDropInDir)
	_ = os.Remove(worker.ConfigDir)
	if hasSystemd() {
		return systemctl(ctx, "daemon-reload")
	}
	return nil
}
