package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of a control plane's conditions.
const (
	// Available is true when the API is ready, its kubeconfig is published, and the hooks to wait for are ready.
	Available = "Available"
	// Configured is true when the spec has been carried out.
	Configured = "Configured"
	// APIReady is true when the API says so to the published credential.
	APIReady = "APIReady"
	// WorkersCanJoin is true when a bootstrap token got a node's certificate from a Host or External cluster.
	WorkersCanJoin = "WorkersCanJoin"
	// HooksReady is true when every hook is applied and ready.
	HooksReady = "HooksReady"
	// RollingOut is true while a Hosted control plane's pods are being replaced.
	RollingOut = "RollingOut"
	// Paused is true while the operator leaves the object alone.
	Paused = "Paused"
	// Deleting says what a deletion waits for.
	Deleting = "Deleting"
)

// ControlPlaneStatus is what the operator last saw.
type ControlPlaneStatus struct {
	// Available, Configured, APIReady, WorkersCanJoin, HooksReady, RollingOut, Paused and Deleting.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The generation that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// HOST:PORT of the API.
	Endpoint string `json:"endpoint,omitempty"`
	// The Secret in this namespace that holds the kubeconfig.
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// The namespace of the hosting cluster for this control plane's controllers. It has that Secret too.
	ControllerNamespace string `json:"controllerNamespace,omitempty"`
	// The version that the API reports; during an upgrade, the old one.
	Version string `json:"version,omitempty"`
	// The versions that run, oldest first.
	Versions []VersionCount `json:"versions,omitempty"`
	// Tells Cluster API when workers can be made.
	Initialization Initialization `json:"initialization,omitzero"`
	// Tells Cluster API that the control plane has no Nodes. Always true.
	ExternalManagedControlPlane bool `json:"externalManagedControlPlane,omitempty"`
	// Selects the pods.
	Selector string `json:"selector,omitempty"`
	// How many pods there are.
	Replicas *int32 `json:"replicas,omitempty"`
	// How many are ready.
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	// How many are available.
	AvailableReplicas *int32 `json:"availableReplicas,omitempty"`
	// How many are as the spec says.
	UpToDateReplicas *int32 `json:"upToDateReplicas,omitempty"`
	// The former hosting clusters that still forward clients.
	Forwarders []Forwarder `json:"forwarders,omitempty"`
	// The state of each hook.
	// +listType=map
	// +listMapKey=name
	Hooks []HookStatus `json:"hooks,omitempty"`
}

// Forwarder is what a move has left behind.
type Forwarder struct {
	// The number of that move, for spec.move.stopForwarding.
	// +required
	Move int32 `json:"move"`
	// The kubeconfig's Secret, unless it is the operator's own cluster.
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// The namespace there.
	// +required
	Namespace string `json:"namespace"`
}

// VersionCount is one running version.
type VersionCount struct {
	// A Kubernetes version.
	// +required
	Version string `json:"version"`
	// How many pods run it.
	Replicas int32 `json:"replicas,omitempty"`
}

// Initialization is part of Cluster API's contract.
type Initialization struct {
	// True once the API has answered.
	ControlPlaneInitialized *bool `json:"controlPlaneInitialized,omitempty"`
}

// HookStatus is what became of one hook.
type HookStatus struct {
	// The NacelleHook's name.
	// +required
	Name string `json:"name"`
	// True when its objects are applied and ready.
	Ready bool `json:"ready"`
	// Why it isn't ready.
	Message string `json:"message,omitempty"`
	// What it has made.
	Objects []HookObject `json:"objects,omitempty"`
}

// HookObject is an object that a hook has made.
type HookObject struct {
	// The cluster that it is in.
	Target Target `json:"target"`
	// Its API group; empty for the core group.
	Group string `json:"group,omitempty"`
	// Its kind.
	Kind string `json:"kind"`
	// Its namespace, if it has one.
	Namespace string `json:"namespace,omitempty"`
	// Its name.
	Name string `json:"name"`
}
