package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// These are the types of a control plane's conditions.
const (
	// Available is true when the API is ready, its kubeconfig is published, and every hook with wait: true is ready.
	Available = "Available"
	// Configured is true when the operator has applied the whole spec.
	Configured = "Configured"
	// APIReady is true when the API's /readyz succeeds with the published credential.
	APIReady = "APIReady"
	// Healthy is true when `nacelle status` of a Hosted control plane reports it as healthy. Its message names the problems.
	Healthy = "Healthy"
	// WorkersCanJoin is true when a trial join, with a bootstrap token, got a node certificate from a Host or External
	// cluster.
	WorkersCanJoin = "WorkersCanJoin"
	// HooksReady is true when every hook is applied and ready.
	HooksReady = "HooksReady"
	// VerificationScheduled is false while the CronJob that verifies a Hosted control plane's backups can't be applied, and is
	// otherwise absent. It holds back nothing else.
	VerificationScheduled = "VerificationScheduled"
	// RollingOut is true while a Hosted control plane's pods are being replaced.
	RollingOut = "RollingOut"
	// Upgrading is true while a Hosted control plane changes to the next minor version. Its reason names the phase.
	Upgrading = "Upgrading"
	// Paused is true while the control plane or its Cluster is paused, so that the operator does not apply the spec.
	Paused = "Paused"
	// Deleting is true while a deletion is blocked. Its message says by what.
	Deleting = "Deleting"
)

// ControlPlaneStatus is the state that the operator last observed.
type ControlPlaneStatus struct {
	// The conditions Available, Configured, APIReady, Healthy, WorkersCanJoin, HooksReady, VerificationScheduled,
	// RollingOut, Upgrading, Paused and Deleting.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// One line that sums up every condition that reports a problem or work in progress. It is empty when there is none.
	Message string `json:"message,omitempty"`
	// The metadata.generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The HOST:PORT at which workers and users reach the API.
	Endpoint string `json:"endpoint,omitempty"`
	// The name of the Secret, in this object's namespace, that holds the control plane's kubeconfig.
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// The namespace of the hosting cluster in which hooks run this control plane's controllers. It has a copy of the
	// kubeconfig Secret.
	ControllerNamespace string `json:"controllerNamespace,omitempty"`
	// The Kubernetes version that the API serves. During an upgrade, it is the old version until every pod serves the
	// new one. While hosted.kubernetesVersion is behind spec.version, it is that minor version, with 0 as its patch number.
	Version string `json:"version,omitempty"`
	// The Kubernetes versions that are running, oldest first.
	Versions []VersionCount `json:"versions,omitempty"`
	// The Kubernetes version that the API will serve once the spec has taken effect.
	WantedVersion string `json:"wantedVersion,omitempty"`
	// The image of a Hosted control plane's pods. While they are being replaced, it is the oldest pod's.
	Image string `json:"image,omitempty"`
	// The image that the operator would give a Hosted control plane's pods if they were replaced now.
	WantedImage string `json:"wantedImage,omitempty"`
	// True if the pods lack the operator's present image or templates. Set spec.rollout.after, or use a NacelleRollout.
	UpdatePending bool `json:"updatePending,omitempty"`
	// What a Hosted control plane's server last reported about itself. It is kept while the server doesn't answer.
	Server ServerStatus `json:"server,omitzero"`
	// Tells Cluster API when it can create workers.
	Initialization Initialization `json:"initialization,omitzero"`
	// Always true. It tells Cluster API that the control plane has no Nodes of its own.
	ExternalManagedControlPlane bool `json:"externalManagedControlPlane,omitempty"`
	// The label selector of the control plane's pods.
	Selector string `json:"selector,omitempty"`
	// The number of pods.
	Replicas *int32 `json:"replicas,omitempty"`
	// The number of pods that are ready.
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	// The number of pods that are available.
	AvailableReplicas *int32 `json:"availableReplicas,omitempty"`
	// The number of pods that match the current spec.
	UpToDateReplicas *int32 `json:"upToDateReplicas,omitempty"`
	// The pods in former hosting clusters that still forward clients to the control plane after a tenant move.
	Forwarders []Forwarder `json:"forwarders,omitempty"`
	// The state of each hook that the spec names.
	// +listType=map
	// +listMapKey=name
	Hooks []HookStatus `json:"hooks,omitempty"`
	// The state of each other hook that selects the control plane.
	// +listType=map
	// +listMapKey=name
	SelectedHooks []HookStatus `json:"selectedHooks,omitempty"`
}

// Forwarder is a pod that a tenant move left in the source cluster. It forwards clients to the control plane's new address.
type Forwarder struct {
	// The number of the tenant move that left this forwarder. Set spec.move.stopForwarding to it to remove the forwarder.
	// +required
	Move int32 `json:"move"`
	// The Secret with the kubeconfig of the forwarder's cluster. It is empty for the operator's own cluster.
	KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	// The forwarder's namespace in that cluster.
	// +required
	Namespace string `json:"namespace"`
}

// VersionCount is a running Kubernetes version, and the number of pods that run it.
type VersionCount struct {
	// The Kubernetes version.
	// +required
	Version string `json:"version"`
	// The number of pods that run this version.
	Replicas int32 `json:"replicas,omitempty"`
}

// Initialization is the part of the status that Cluster API's control plane contract requires.
type Initialization struct {
	// Becomes true once the API has been ready and its kubeconfig is published, and then stays true.
	ControlPlaneInitialized *bool `json:"controlPlaneInitialized,omitempty"`
}

// HookStatus is the state of one hook for one control plane.
type HookStatus struct {
	// The name of the NacelleHook.
	// +required
	Name string `json:"name"`
	// True when the hook's controlPlaneSelector selects the control plane.
	Selected bool `json:"selected,omitempty"`
	// True when all of the hook's objects are applied and ready.
	Ready bool `json:"ready"`
	// Why the hook is not ready.
	Message string `json:"message,omitempty"`
	// The objects that the hook has created.
	Objects []HookObject `json:"objects,omitempty"`
}

// HookObject identifies an object that a hook has created.
type HookObject struct {
	// The cluster that the object is in.
	Target Target `json:"target"`
	// The object's API group. It is empty for the core group.
	Group string `json:"group,omitempty"`
	// The object's kind.
	Kind string `json:"kind"`
	// The object's namespace. It is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	// The object's name.
	Name string `json:"name"`
}
