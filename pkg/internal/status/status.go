// Package status is the report that a server gives of itself.
package status

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/client-go/kubernetes"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// Report is printed by `nacelle status -o json`: add fields, never change one.
type Report struct {
	Healthy           bool        `json:"healthy"`
	Version           string      `json:"version"`
	KubernetesVersion string      `json:"kubernetesVersion"`
	Endpoint          string      `json:"endpoint,omitempty"`
	Components        []Component `json:"components"`
	// Members is empty for a server that can have no peers.
	Members     []Member     `json:"members,omitempty"`
	Storage     Storage      `json:"storage"`
	Snapshots   Snapshots    `json:"snapshots"`
	Credentials []Credential `json:"credentials"`
	Rotations   []Rotation   `json:"rotations"`
	Nodes       []Node       `json:"nodes"`
	// Warnings need attention, but don't make the control plane unhealthy.
	Warnings []string `json:"warnings"`
}

// Component is one part of the control plane.
type Component struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Reason  string `json:"reason,omitempty"`
}

// Member is one replica's etcd member.
type Member struct {
	Name      string `json:"name"`
	Voting    bool   `json:"voting"`
	Leader    bool   `json:"leader"`
	Reachable bool   `json:"reachable"`
}

// Node is a worker.
type Node struct {
	Name           string `json:"name"`
	Ready          bool   `json:"ready"`
	KubeletVersion string `json:"kubeletVersion"`
	// Tunnel says whether the node's agent is connected; AgentVersion is known only then.
	Tunnel       bool   `json:"tunnel"`
	AgentVersion string `json:"agentVersion,omitempty"`
}

// InQuorum reports whether the replica knows a leader, and so has the cluster's latest writes.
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
