package worker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
)

// Modules are the kernel modules that pods and Services need.
var Modules = []string{"overlay", "br_netfilter"}

// HasModule looks for the module's effect, since it may be built in.
func HasModule(name string) bool {
	if name == "br_netfilter" {
		_, err := os.Stat("/proc/sys/net/bridge")
		return err == nil
	}
	filesystems, _ := os.ReadFile("/proc/filesystems")
	return slices.Contains(strings.Fields(string(filesystems)), name)
}

// Sysctls returns the kernel settings that the cluster's IP families need.
func Sysctls(network cluster.Network) []config.Arg {
	var sysctls []config.Arg
	for _, pods := range network.Pods {
		if pods.Addr().Is4() {
			sysctls = append(sysctls, config.Pairs("net/ipv4/ip_forward", "1", "net/bridge/bridge-nf-call-iptables", "1")...)
		} else {
			sysctls = append(sysctls, routerAdvertisementSysctls()...)
			sysctls = append(sysctls, config.Pairs("net/ipv6/conf/all/forwarding", "1", "net/bridge/bridge-nf-call-ip6tables", "1")...)
		}
	}
	return sysctls
}

// With forwarding on, accept_ra=1 ignores routers, and a machine that learns its
// default route from them would drop off the network. 2 keeps listening.
func routerAdvertisementSysctls() (sysctls []config.Arg) {
	routes, _ := os.ReadFile("/proc/net/ipv6_route")
	for route := range strings.Lines(string(routes)) {
		fields := strings.Fields(route)
		if isDefault := fields[1] == "00"; !isDefault || fields[len(fields)-1] == "lo" {
			continue
		}
		name := "net/ipv6/conf/" + fields[len(fields)-1] + "/accept_ra"
		if value := readSysctl(name); value == "1" || value == "2" {
			sysctls = append(sysctls, config.Arg{Name: name, Value: "2"})
		}
	}
	return sysctls
}

func readSysctl(name string) string {
	value, _ := os.ReadFile(filepath.Join("/proc/sys", name))
	return strings.TrimSpace(string(value))
}

// PrepareKernel loads the modules and sets the sysctls, until the next boot.
func PrepareKernel(ctx context.Context, network cluster.Network) error {
	for _, module := range Modules {
		if HasModule(module) {
			continue
		}
		if output, err := exec.CommandContext(ctx, "modprobe", module).CombinedOutput(); err != nil {
			return fmt.Errorf("modprobe %s: %w: %s", module, err, strings.TrimSpace(string(output)))
		}
	}
	for _, sysctl := range Sysctls(network) {
		if readSysctl(sysctl.Name) == sysctl.Value {
			continue
		}
		if err := os.WriteFile(filepath.Join("/proc/sys", sysctl.Name), []byte(sysctl.Value), 0o644); err != nil {
			return err
		}
	}
	return nil
}
