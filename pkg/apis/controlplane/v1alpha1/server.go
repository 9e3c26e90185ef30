package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ServerStatus is a summary of what `nacelle status` reports for a Hosted control plane. With several replicas, it
// has the worst figures of those that have answered lately.
type ServerStatus struct {
	// The version of Nacelle that the server runs.
	Version string `json:"version,omitempty"`
	// The cluster's workers.
	Nodes NodesStatus `json:"nodes,omitzero"`
	// The size of etcd's database, and its quota.
	Database Usage `json:"database,omitzero"`
	// The space used on the volume's file system, and its size. A server of an older release doesn't report them.
	Volume Usage `json:"volume,omitzero"`
	// The server's live heap, and the size at which it refuses writes that add data. That is about half of the container's
	// memory limit. A server of an older release doesn't report them.
	Memory Usage `json:"memory,omitzero"`
	// The scheduled backups.
	Backups BackupsStatus `json:"backups,omitzero"`
	// The credential that expires first.
	NextExpiry Expiry `json:"nextExpiry,omitzero"`
	// Up to 10 things that the server says need attention, although they don't make the control plane unhealthy.
	// +listType=atomic
	Warnings []string `json:"warnings,omitempty"`
}

// Usage is how much of a resource is in use. It is not rewritten for a small change, so it is approximate.
type Usage struct {
	// The bytes in use.
	UsedBytes int64 `json:"usedBytes,omitempty"`
	// The most that can be used. It is absent if there is no limit, or if the server doesn't report one.
	LimitBytes int64 `json:"limitBytes,omitempty"`
}

// NodesStatus sums up a cluster's workers.
type NodesStatus struct {
	// The number of nodes.
	Total int32 `json:"total,omitempty"`
	// The number of nodes that are ready.
	Ready int32 `json:"ready,omitempty"`
	// Up to 10 versions of the kubelets, oldest first.
	// +listType=atomic
	Versions []NodeVersionCount `json:"versions,omitempty"`
	// Up to 20 of the nodes. Those that are not ready come first, and then those with the oldest kubelets.
	// +listType=atomic
	Items []NodeStatus `json:"items,omitempty"`
}

// NodeVersionCount is a version of the kubelet, and the number of nodes that run it.
type NodeVersionCount struct {
	// The kubelet's version.
	// +required
	Version string `json:"version"`
	// The number of nodes that run this version.
	Nodes int32 `json:"nodes,omitempty"`
}

// NodeStatus is the state of one worker.
type NodeStatus struct {
	// The name of the Node.
	// +required
	Name string `json:"name"`
	// True if the node is ready.
	Ready bool `json:"ready,omitempty"`
	// The kubelet's version.
	Version string `json:"version,omitempty"`
}

// BackupsStatus is the state of a control plane's scheduled backups.
type BackupsStatus struct {
	// The time between two backups, in seconds. It is absent if none are scheduled.
	IntervalSeconds int64 `json:"intervalSeconds,omitempty"`
	// When the newest backup was taken. If backups are copied to S3, only one that has arrived there counts.
	LastTaken metav1.Time `json:"lastTaken,omitzero"`
	// The time between two verifications, in seconds. It is absent if none are scheduled.
	VerifyIntervalSeconds int64 `json:"verifyIntervalSeconds,omitempty"`
	// When a backup was last verified, by starting a copy of it and reading every object.
	LastVerified metav1.Time `json:"lastVerified,omitzero"`
	// True if verifications have been scheduled for two intervals, and no backup has passed one in that time.
	VerificationOverdue bool `json:"verificationOverdue,omitempty"`
}

// Expiry is a credential, and the time at which it expires.
type Expiry struct {
	// The credential's name, as in `nacelle status`.
	Credential string `json:"credential,omitempty"`
	// When it expires.
	Time metav1.Time `json:"time,omitzero"`
}
