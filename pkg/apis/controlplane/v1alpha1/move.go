package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NacelleMove moves the Cluster API objects and the control planes of its own namespace to another management cluster.
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=.status.phase
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=.status.message
type NacelleMove struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self.target == oldSelf.target",message="target can't be changed"
	// +kubebuilder:validation:XValidation:rule="!has(self.dryRun) || !self.dryRun || has(oldSelf.dryRun) && oldSelf.dryRun",message="a move can't become a dry run; delete it to call it off"
	Spec   MoveSpec   `json:"spec"`
	Status MoveStatus `json:"status,omitzero"`
}

// NacelleMoveList is a list of moves.
// +kubebuilder:object:root=true
type NacelleMoveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NacelleMove `json:"items"`
}

// MoveSpec says where the namespace goes.
type MoveSpec struct {
	// The new management cluster. It can't be changed.
	// +required
	Target MoveTarget `json:"target"`
	// HOST:PORT at which the target reaches this cluster's API, to manage Hosted pods that stay. By default, what this cluster tells joining nodes.
	// +kubebuilder:validation:MaxLength=260
	SourceEndpoint string `json:"sourceEndpoint,omitempty"`
	// Only lists what would move. Turning it off starts the move.
	DryRun bool `json:"dryRun,omitempty"`
}

// MoveTarget is a cluster, by one of two ways.
// +kubebuilder:validation:XValidation:rule="has(self.cluster) != has(self.kubeconfigSecret)",message="give either cluster or kubeconfigSecret"
type MoveTarget struct {
	// A Cluster in this namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Cluster string `json:"cluster,omitempty"`
	// An admin's kubeconfig.
	KubeconfigSecret *SecretKey `json:"kubeconfigSecret,omitempty"`
}

// MovePhase is how far a move is.
type MovePhase string

// The phases, in their order. From MoveDeleting on, a move only goes forward.
const (
	MoveWaiting    MovePhase = "Waiting"
	MoveInstalling MovePhase = "Installing"
	MoveChecking   MovePhase = "Checking"
	MoveCopying    MovePhase = "Copying"
	MoveVerifying  MovePhase = "Verifying"
	MoveDeleting   MovePhase = "Deleting"
	MoveUnpausing  MovePhase = "Unpausing"
	MoveDone       MovePhase = "Done"

	MoveDryRun      MovePhase = "DryRun"
	MoveRollingBack MovePhase = "RollingBack"
	MoveFailed      MovePhase = "Failed"
)

// MoveStatus is also the record from which a move resumes.
type MoveStatus struct {
	// Waiting, Installing, Checking, Copying, Verifying, Deleting, Unpausing and Done; or DryRun, RollingBack or Failed.
	Phase MovePhase `json:"phase,omitempty"`
	// What the phase waits for, or how the move ended.
	Message string `json:"message,omitempty"`
	// Since when the phase has been held up.
	StuckSince metav1.Time `json:"stuckSince,omitzero"`
	// Why the move was rolled back.
	Failure string `json:"failure,omitempty"`
	// What moves, owners first.
	Objects []MovedObject `json:"objects,omitempty"`
	// When it is Done: the control planes of this namespace whose pods or forwarders are still in this cluster.
	StillHosted []string `json:"stillHosted,omitempty"`
	// When it is Done: whether this cluster neither hosts nor manages any control plane, in any namespace.
	SourceCanBeDeleted *bool `json:"sourceCanBeDeleted,omitempty"`
}

// MovedObject is an object of the move's namespace.
type MovedObject struct {
	// Its group and version.
	// +required
	APIVersion string `json:"apiVersion"`
	// Its kind.
	// +required
	Kind string `json:"kind"`
	// Its name.
	// +required
	Name string `json:"name"`
	// It is copied and also stays, as another namespace uses it.
	Stays bool `json:"stays,omitempty"`
}
