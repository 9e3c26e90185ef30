// Package status defines the report that a server gives about its health, and formats it as text. The server builds the
// report, and commands such as `nacelle status` and `nacelle rotate` read it.
package status

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// Report is the status of a control plane. `nacelle status -o json` prints it and other versions read it, so add fields
// but never change one.
type Report struct {
	Healthy           bool   `json:"healthy"`
	Version           string `json:"version"`
	KubernetesVersion string `json:"kubernetesVersion"`
	// ServedVersion is the minor version that the API serves, while KubernetesVersion is the binary's.
	ServedVersion cluster.Minor `json:"servedKubernetesVersion,omitzero"`
	Endpoint      string        `json:"endpoint,omitempty"`
	Components    []Component   `json:"components"`
	Addons        []Addon       `json:"addons,omitempty"`
	// Members is empty for a single server.
	Members     []Member     `json:"members,omitempty"`
	Storage     Storage      `json:"storage"`
	Backups     Backups      `json:"snapshots"`
	Credentials []Credential `json:"credentials"`
	Rotations   []Rotation   `json:"rotations"`
	Nodes       []Node       `json:"nodes"`
	// Replica names the replica that gives the report. It is empty for a single server.
	Replica string `json:"replica,omitempty"`
	// Memory is that replica's.
	Memory Memory `json:"memory,omitzero"`
	// Warnings need attention, but don't make the control plane unhealthy.
	Warnings []string `json:"warnings"`
}

// Member is one replica's etcd member.
type Member struct {
	Name      string `json:"name"`
	Voting    bool   `json:"voting"`
	Leader    bool   `json:"leader"`
	Reachable bool   `json:"reachable"`
}

// Node is the status of one worker.
type Node struct {
	Name           string `json:"name"`
	Ready          bool   `json:"ready"`
	KubeletVersion string `json:"kubeletVersion"`
	// Tunnel is true if the node's agent is connected to the tunnel. AgentVersion is known only in that case.
	Tunnel       bool   `json:"tunnel"`
	AgentVersion string `json:"agentVersion,omitempty"`
}

// InQuorum reports whether the replica can reach an etcd leader, which means that it has the cluster's latest writes.
func (r Report) InQuorum() bool {
	return slices.ContainsFunc(r.Members, func(member Member) bool { return member.Leader && member.Reachable })
}

// Fetch asks a server for its Report.
func Fetch(ctx context.Context, client kubernetes.Interface) (Report, error) {
	result := client.Discovery().RESTClient().Get().AbsPath(cluster.StatusPath).Do(ctx)
	if err := result.Error(); err != nil {
		return Report{}, err
	}
	data, _ := result.Raw()
	var report Report
	if err := json.Unmarshal(data, &report); err != nil {
		return Report{}, fmt.Errorf("reading the server's status: %w", err)
	}
	return report, nil
}
