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

	"github.com/nacelle-k8s/nacelle/pkg/internal/node/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/host"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/selfupgrade"
	"github.com/nacelle-k8s/nacelle/pkg/internal/node/volumes"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/installer"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/localvolume"
)

// Leave undoes Join, apart from installing the binary, and removes the node's pods. If it fails halfway, it can be run again.
func Leave(ctx context.Context, progress io.Writer) error {
	if os.Geteuid() != 0 {
		return errors.New("leaving needs root; run it with sudo")
	}
	if err := stopJoining(ctx); err != nil {
		return err
	}
	switch {
	case !exists(host.ConfigFile) && exists(host.KubeadmKubeconfig):
		return errors.New("kubeadm joined this machine, not nacelle; undo that with `kubeadm reset`")
	case !exists(host.ConfigFile) && !exists(host.AgentUnitFile):
		fmt.Fprintln(progress, "This machine has not joined a cluster")
		return os.RemoveAll(host.StateDir) // an interrupted join may have left it behind
	}
	// A damaged config file must not keep a machine from leaving, so use the defaults for whatever can't be read.
	cfg, _ := host.LoadConfig()
	_ = cfg.Complete()

	// Disable the agent first. If it is still enabled when an upgrade's service disappears, it reports that upgrade as failed,
	// which halts the upgrade of the other nodes.
	if exists(host.AgentUnitFile) && hasSystemd() {
		if err := host.Systemctl(ctx, "disable", host.AgentUnit); err != nil {
			return err
		}
	}
	// An upgrade's service would start the agent again, and the agent that service. So it is removed before and after.
	if err := errors.Join(selfupgrade.Remove(ctx), stopAgent(ctx), selfupgrade.Remove(ctx)); err != nil {
		return err
	}
	if err := reportNodeLeft(ctx, cfg); err != nil {
		fmt.Fprintf(progress, "Could not tell the cluster that this node is leaving; it will notice by itself: %v\n", err)
	}
	runtime, err := host.InspectRuntime(ctx, cfg.CRISocket)
	if err != nil {
		fmt.Fprintf(progress, "No runtime answers at %s, so no pod was stopped\n", cfg.CRISocket)
	} else if err := removePods(ctx, cfg.CRISocket); err != nil {
		return fmt.Errorf("removing the pods: %w\nRun `nacelle leave` again", err)
	}
	networkErr := agent.RemoveNetwork(ctx, runtime.CNIConfigDir)
	kubeletDirErr := emptyKubeletDir()
	if err := errors.Join(networkErr, kubeletDirErr); err != nil {
		return fmt.Errorf("%w\nFix that, and run `nacelle leave` again", err)
	}
	if err := removeFiles(ctx); err != nil {
		return err
	}
	fmt.Fprintf(progress, "This machine has left. To remove its Node from the cluster too: kubectl delete node %s\n", cfg.NodeName)
	if count := volumes.Count(); count > 0 {
		fmt.Fprintf(progress, "%s is kept, with the data of %d local volume(s). They work again if the machine rejoins as %s. "+
			"If you don't need them, delete that folder\n", localvolume.Dir, count, cfg.NodeName)
	}
	if exists(host.InstalledBinary) {
		fmt.Fprintf(progress, "%s is kept, so that the machine can join again\n", host.InstalledBinary)
	}
	return nil
}

// stopJoining ends the attempts to join that cloud-init's user data has set up, and removes their token.
func stopJoining(ctx context.Context) error {
	if exists(installer.UnitFile) && hasSystemd() {
		if err := host.Systemctl(ctx, "disable", "--now", installer.UnitName); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(installer.UnitFile), os.RemoveAll(installer.Dir))
}

// removePods removes the pods, and then their cgroups.
func removePods(ctx context.Context, socket string) error {
	if err := host.RemovePods(ctx, socket); err != nil {
		return err
	}
	if hasSystemd() && host.Systemctl(ctx, "is-active", host.PodsSlice) == nil {
		if err := host.Systemctl(ctx, "stop", host.PodsSlice); err != nil {
			return err
		}
	}
	return host.RemovePodCgroups(host.CgroupRoot)
}

// stopAgent stops the agent, whether systemd runs it or it runs in the foreground.
func stopAgent(ctx context.Context) error {
	if exists(host.AgentUnitFile) && hasSystemd() {
		if err := host.Systemctl(ctx, "stop", host.AgentUnit); err != nil {
			return err
		}
	}
	if !agent.IsRunning() {
		return nil
	}
	// The agent runs in the foreground. It holds the lock, so the PID that it wrote has not been reused.
	text, _ := os.ReadFile(host.PIDFile)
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

// reportNodeLeft sets the Node's Ready condition to Unknown, so that another machine can take its name at once. It can't
// delete the Node, because a node is not allowed to delete itself.
func reportNodeLeft(ctx context.Context, cfg host.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client, err := host.Client(cfg.Endpoint, host.KubeletClientCert)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(corev1apply.Node(cfg.NodeName).WithStatus(corev1apply.NodeStatus().WithConditions(
		corev1apply.NodeCondition().WithType(corev1.NodeReady).WithStatus(corev1.ConditionUnknown).
			WithReason("NodeLeft").WithMessage("The machine ran `nacelle leave`.").WithLastTransitionTime(metav1.Now()))))
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Nodes().PatchStatus(ctx, cfg.NodeName, patch)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// emptyKubeletDir unmounts everything under the kubelet's directory, and deletes the directory's contents. If a mount
// remains, it deletes nothing, because it would delete the data of a volume.
func emptyKubeletDir() error {
	dir, err := filepath.EvalSymlinks(host.KubeletDir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	mounts, _ := mountsBelow(dir)
	for _, mount := range slices.Backward(mounts) {
		_ = syscall.Unmount(mount.Mountpoint, 0) // a failure shows in the next step
	}
	mounts, err = mountsBelow(dir)
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("%s is busy and can't be unmounted", mounts[0].Mountpoint)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}

// mountsBelow returns the mounts under dir, without a mount on dir itself.
func mountsBelow(dir string) ([]*mountinfo.Info, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	return slices.DeleteFunc(mounts, func(mount *mountinfo.Info) bool { return mount.Mountpoint == dir }), err
}

// removeFiles removes Nacelle's files and the pods' logs. It removes the config file last, because that file tells a
// later Leave that there is work left.
func removeFiles(ctx context.Context) error {
	paths := []string{host.AgentUnitFile, modulesFile, sysctlFile, logindFile, "/var/log/pods", "/var/log/containers"}
	for _, path := range append(paths, host.StateDir, host.ConfigFile) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	// These directories stay if the user has put files in them.
	_ = os.Remove(host.KubeletDropInDir)
	_ = os.Remove(host.ConfigDir)
	if hasSystemd() {
		return host.Systemctl(ctx, "daemon-reload")
	}
	return nil
}
