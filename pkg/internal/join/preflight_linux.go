package join

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/agent"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/podnet"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/worker"
)

// preflight reports every reason why the machine can't be a worker, a line each. It changes nothing.
func (j *joining) preflight(ctx context.Context) error {
	var problems []error
	check := func(name string, err error) {
		if err != nil && !slices.Contains(j.IgnoredChecks, name) {
			problems = append(problems, fmt.Errorf("preflight %s: %w", name, err))
		}
	}
	if os.Geteuid() != 0 {
		check("root", errors.New("joining needs root; run it with sudo"))
	}
	var err error
	j.runtime, err = worker.InspectRuntime(ctx, j.CRISocket)
	// Whoever isn't root can't open the socket, which says nothing of the runtime.
	if _, missing := os.Stat(j.CRISocket); os.Geteuid() == 0 || errors.Is(missing, os.ErrNotExist) {
		check("runtime", err)
	}
	if j.runtime.Name == "containerd" {
		check("runc", needProgram("runc", "crun"))
	}
	if j.settings.PodNetwork {
		check("cni", checkCNIPlugins(j.runtime.CNIPluginDirs))
	}
	check("iptables", needProgram("iptables"))
	check("cgroups", checkCgroups("/sys/fs/cgroup"))
	check("modules", checkModules(ctx))
	check("kubeadm", checkNoKubeadm())
	if !j.Foreground && !hasSystemd() {
		check("systemd", errors.New("this machine doesn't run systemd; add --foreground, and start that line from its own init system"))
	}
	if !agent.IsRunning() {
		check("ports", checkPorts())
	} else if j.Foreground || !unitIsActive(ctx) {
		check("agent", errors.New("a nacelle agent already runs on this machine; stop it first"))
	}
	if len(j.settings.Pods) > 0 {
		check("address", j.checkAddresses(ctx))
	}
	if j.discovered != nil {
		check("version", checkVersionSkew(version.Kubernetes, j.discovered.version))
	}
	return errors.Join(problems...)
}

func needProgram(anyOf ...string) error {
	for _, name := range anyOf {
		// The PATH of someone who isn't root lacks sbin.
		for _, candidate := range []string{name, "/usr/sbin/" + name} {
			if _, err := exec.LookPath(candidate); err == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("%s is not installed; install it (apt-get install %[1]s)", anyOf[0])
}

func checkCNIPlugins(dirs []string) error {
	missingFrom := func(dirs ...string) []string {
		return slices.DeleteFunc(slices.Clone(podnet.Plugins), func(plugin string) bool {
			return slices.ContainsFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, plugin)) })
		})
	}
	missing := missingFrom(dirs...)
	if len(dirs) == 0 || len(missing) == 0 {
		return nil
	}
	fix := "install them there (apt-get install containernetworking-plugins)"
	for _, elsewhere := range []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"} {
		if len(missingFrom(elsewhere)) == 0 {
			fix = fmt.Sprintf("link them there (mkdir -p %s && ln -s %s/* %[1]s)", dirs[0], elsewhere)
		}
	}
	return fmt.Errorf("the runtime looks for CNI plugins in %s, which lacks %s; %s", dirs[0], strings.Join(missing, ", "), fix)
}

// checkCgroups tells the versions apart by the list of controllers, which only v2 has.
func checkCgroups(root string) error {
	unified, err := os.ReadFile(filepath.Join(root, "cgroup.controllers"))
	missing := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(controller string) bool {
		if err == nil {
			return slices.Contains(strings.Fields(string(unified)), controller)
		}
		return exists(filepath.Join(root, controller, "tasks"))
	})
	if len(missing) > 0 {
		return fmt.Errorf("the cgroup controllers %s are off; enable them on the kernel's command line (cgroup_enable=%s) and reboot", strings.Join(missing, ", "), missing[0])
	}
	return nil
}

func checkModules(ctx context.Context) error {
	missing := slices.DeleteFunc(slices.Clone(worker.Modules), func(module string) bool {
		return worker.HasModule(module) || exec.CommandContext(ctx, "modprobe", "--dry-run", module).Run() == nil
	})
	if len(missing) > 0 {
		return fmt.Errorf("the kernel lacks %s; install its modules and kmod", strings.Join(missing, " and "))
	}
	return nil
}

func checkNoKubeadm() error {
	if exists(worker.KubeadmKubeconfig) {
		return errors.New("kubeadm has joined this machine to a cluster; run `kubeadm reset` first")
	}
	return nil
}

func checkPorts() error {
	var taken []string
	for _, address := range []string{":10250", "127.0.0.1:10248", fmt.Sprintf("127.0.0.1:%d", cluster.AgentHealthPort)} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			_, port, _ := net.SplitHostPort(address)
			taken = append(taken, port)
			continue
		}
		_ = listener.Close()
	}
	if len(taken) > 0 {
		return fmt.Errorf("port %s is in use; stop the kubelet or other program that has it", strings.Join(taken, " and "))
	}
	return nil
}

func (j *joining) checkAddresses(ctx context.Context) error {
	ips, err := j.Addresses(ctx, j.settings.Network)
	for _, ip := range ips {
		if j.settings.Services.Contains(ip) || j.settings.Pods.Contains(ip) {
			return fmt.Errorf("this machine's address %s lies in the cluster's own ranges (%s and %s); use another --node-ip, or make the cluster with other ranges", ip, j.settings.Services, j.settings.Pods)
		}
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
