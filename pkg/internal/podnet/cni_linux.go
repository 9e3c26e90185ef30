package podnet

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

const (
	networkName = "nacelle"
	bridgeName  = "nacelle-bridge"
	// Leases live in /run: pods don't outlast a reboot, and neither should their addresses.
	leaseDir = "/run/nacelle-cni"
)

// Plugins are the CNI programs that the network's configuration names.
var Plugins = []string{"bridge", "host-local", "loopback", "portmap"}

type cniPlugin struct {
	Type             string           `json:"type"`
	Bridge           string           `json:"bridge,omitempty"`
	IsDefaultGateway bool             `json:"isDefaultGateway,omitempty"`
	ForceAddress     bool             `json:"forceAddress,omitempty"`
	HairpinMode      bool             `json:"hairpinMode,omitempty"`
	MTU              int              `json:"mtu,omitempty"`
	IPAM             *cniAddresses    `json:"ipam,omitempty"`
	Capabilities     *cniCapabilities `json:"capabilities,omitempty"`
}

type cniAddresses struct {
	Type    string       `json:"type"`
	DataDir string       `json:"dataDir"`
	Ranges  [][]cniRange `json:"ranges"`
}

type cniRange struct {
	Subnet string `json:"subnet"`
}

type cniCapabilities struct {
	PortMappings bool `json:"portMappings"`
}

func cniConfigPath(dir string) string { return filepath.Join(dir, "10-"+networkName+".conflist") }

func writeCNIConfig(dir string, pods cluster.Ranges, mtu int) error {
	addresses := &cniAddresses{Type: "host-local", DataDir: leaseDir}
	for _, prefix := range pods {
		addresses.Ranges = append(addresses.Ranges, []cniRange{{prefix.String()}})
	}
	data, err := json.MarshalIndent(struct {
		CNIVersion string      `json:"cniVersion"`
		Name       string      `json:"name"`
		Plugins    []cniPlugin `json:"plugins"`
	}{"0.4.0", networkName, []cniPlugin{ // 0.4.0 is the newest that Ubuntu 22.04's plugins know
		{Type: "bridge", Bridge: bridgeName, IsDefaultGateway: true, ForceAddress: true, HairpinMode: true, MTU: mtu, IPAM: addresses},
		{Type: "portmap", Capabilities: &cniCapabilities{PortMappings: true}},
	}}, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return atomicfile.Write(cniConfigPath(dir), data, 0o644)
}
