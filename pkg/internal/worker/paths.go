// Package worker holds what joining and the agent both know of a worker machine.
package worker

import (
	"encoding/json"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// What a user may edit.
const (
	ConfigDir        = "/etc/nacelle"
	ConfigFile       = ConfigDir + "/agent.yaml"
	KubeletDropInDir = ConfigDir + "/kubelet.conf.d"
)

// The node's state. It is apart from a server's data directory, so that leaving can never touch that.
const (
	StateDir     = "/var/lib/nacelle-agent"
	CAFile       = StateDir + "/ca.crt"
	PIDFile      = StateDir + "/agent.pid"
	settingsFile = StateDir + "/cluster.json"

	PKIDir = StateDir + "/pki"
	// KubeletClientCert is a link that the kubelet moves on as it renews.
	KubeletClientCert = PKIDir + "/kubelet-client-current.pem"
	AgentCert         = PKIDir + "/agent.pem"
)

// Upstream's places.
const (
	KubeletDir        = "/var/lib/kubelet"
	KubeadmKubeconfig = "/etc/kubernetes/kubelet.conf"
	KubeadmCAFile     = "/etc/kubernetes/pki/ca.crt"
)

// LoadSettings returns the cluster's settings as last seen, so that a node can start while the server is down.
func LoadSettings() (cluster.Settings, error) {
	data, err := os.ReadFile(settingsFile)
	if err != nil {
		return cluster.Settings{}, err
	}
	return cluster.ParseSettings(data)
}

// SaveSettings stores what LoadSettings returns.
func SaveSettings(settings cluster.Settings) error {
	data, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	return atomicfile.Write(settingsFile, data, 0o600)
}
