package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	containerdSocket = "/run/containerd/containerd.sock"
	crioSocket       = "/run/crio/crio.sock"
	defaultCNIConfig = "/etc/cni/net.d"
)

func findSocket() string {
	for _, socket := range []string{containerdSocket, crioSocket} {
		if _, err := os.Stat(socket); err == nil {
			return socket
		}
	}
	return containerdSocket
}

// Runtime is what the container runtime says of itself.
type Runtime struct {
	Name string
	// CgroupDriver is systemd or cgroupfs. The kubelet must use the same.
	CgroupDriver string
	CNIConfigDir string
	// These two are empty if the runtime doesn't tell.
	CNIPluginDirs []string
	SandboxImage  string
}

// containerdConfig is the part of containerd's verbose status that matters here.
type containerdConfig struct {
	SandboxImage string
	CNI          struct {
		BinDir, ConfDir string
		BinDirs         []string
	}
	Containerd struct {
		DefaultRuntimeName string
		Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
}

func withRuntime(socket string, use func(cri.RuntimeServiceClient) error) error {
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(cri.NewRuntimeServiceClient(conn))
}

// InspectRuntime asks the runtime at socket. Its error says what to do.
func InspectRuntime(ctx context.Context, socket string) (Runtime, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	runtime := Runtime{CgroupDriver: "cgroupfs", CNIConfigDir: defaultCNIConfig}
	err := withRuntime(socket, func(client cri.RuntimeServiceClient) error {
		version, err := client.Version(ctx, &cri.VersionRequest{})
		if err != nil {
			return err
		}
		runtime.Name = version.GetRuntimeName()
		state, err := client.Status(ctx, &cri.StatusRequest{Verbose: true})
		if err != nil {
			return err
		}
		runtime.readContainerdConfig(state.GetInfo()["config"])
		// containerd before 2.0 lacks this call.
		if answer, err := client.RuntimeConfig(ctx, &cri.RuntimeConfigRequest{}); err == nil && answer.GetLinux() != nil {
			runtime.CgroupDriver = map[cri.CgroupDriver]string{cri.CgroupDriver_SYSTEMD: "systemd", cri.CgroupDriver_CGROUPFS: "cgroupfs"}[answer.GetLinux().GetCgroupDriver()]
		}
		return nil
	})
	switch {
	case status.Code(err) == codes.Unimplemented:
		return runtime, fmt.Errorf(`the container runtime at %s doesn't speak CRI v1; use containerd 1.6 or newer, take "cri" out of disabled_plugins in /etc/containerd/config.toml, and restart it`, socket)
	case err != nil:
		return runtime, fmt.Errorf("no container runtime answers at %s; install and start containerd (apt-get install containerd), or set --cri-socket", socket)
	}
	return runtime, nil
}

func (r *Runtime) readContainerdConfig(text string) {
	var cfg containerdConfig
	if json.Unmarshal([]byte(text), &cfg) != nil {
		return // another runtime
	}
	r.SandboxImage, r.CNIPluginDirs = cfg.SandboxImage, cfg.CNI.BinDirs
	if cfg.CNI.BinDir != "" {
		r.CNIPluginDirs = append(r.CNIPluginDirs, cfg.CNI.BinDir)
	}
	if cfg.CNI.ConfDir != "" {
		r.CNIConfigDir = cfg.CNI.ConfDir
	}
	if cfg.Containerd.Runtimes[cfg.Containerd.DefaultRuntimeName].Options.SystemdCgroup {
		r.CgroupDriver = "systemd"
	}
}

// RemovePods stops and removes every pod in the runtime. Its other containers, such as Docker's, stay.
func RemovePods(ctx context.Context, socket string) error {
	return withRuntime(socket, func(client cri.RuntimeServiceClient) error {
		pods, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
		problems := []error{err}
		for _, pod := range pods.GetItems() {
			_, err := client.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetId()})
			if err == nil {
				_, err = client.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.GetId()})
			}
			problems = append(problems, err)
		}
		return errors.Join(problems...)
	})
}
