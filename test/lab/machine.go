//go:build linux

package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var requiredPrograms = []struct{ path, debianPackage string }{
	{"/usr/bin/busybox", "busybox-static"},
	{"/usr/bin/containerd", "containerd"},
	{"/usr/bin/setpriv", "util-linux"},
	{"/usr/lib/cni/bridge", "containernetworking-plugins"},
	{"/usr/sbin/conntrack", "conntrack"},
	{"/usr/sbin/dockerd", "docker.io"},
	{"/usr/sbin/iptables", "iptables"},
	{"/usr/sbin/modprobe", "kmod"},
	{"/usr/sbin/runc", "runc"},
	{ipProgram, "iproute2"},
	{mkfsProgram, "e2fsprogs"},
	{nftProgram, "nftables"},
	{systemdProgram, "systemd"},
}

// checkMachine reports everything that keeps this machine from running a lab.
func checkMachine() error {
	var problems []error
	if os.Geteuid() != 0 {
		problems = append(problems, errors.New("making namespaces needs root"))
	}
	var missing []string
	for _, program := range requiredPrograms {
		if !exists(program.path) {
			missing = append(missing, program.debianPackage)
		}
	}
	if len(missing) > 0 {
		problems = append(problems, fmt.Errorf("missing packages (%s): run test/install-lab.sh", strings.Join(missing, ", ")))
	}
	if !exists("/proc/sys/net/ipv6") {
		problems = append(problems, errors.New("the kernel has no IPv6"))
	}
	if !exists(filepath.Join(cgroupRoot, "systemd", "cgroup.procs")) {
		problems = append(problems, errors.New("cgroup v1 is not mounted: boot with systemd.unified_cgroup_hierarchy=0"))
	}
	return errors.Join(problems...)
}

// findRepo returns the root of the module whose tests are running.
func findRepo() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != "/"; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "go.mod")) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod in or above %s: run the test inside the repository", start)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
