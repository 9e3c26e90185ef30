package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NacelleMove is a management move. It moves the Cluster API objects and the control planes of its own namespace to another
// management cluster.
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

// NacelleMoveList is a list of management moves.
// +kubebuilder:object:root=true
type NacelleMoveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NacelleMove `json:"items"`
}

// MoveSpec says which management cluster the namespace's objects move to.
type MoveSpec struct {
	// The new management cluster. It can't be changed.
	// +required
	Target MoveTarget `json:"target"`
	// The HOST:PORT at which the target reaches this cluster's API. The target needs it to manage Hosted control planes
	// whose pods stay in this cluster. The default is the address in this cluster's cluster-info ConfigMap.
	// +kubebuilder:validation:MaxLength=260
	SourceEndpoint string `json:"sourceEndpoint,omitempty"`
	// Lists the objects that would move, and moves nothing. Setting it to false starts the move.
	DryRun bool `json:"dryRun,omitempty"`
}

// MoveTarget selects the target cluster. Exactly one of its fields must be set.
// +kubebuilder:validation:XValidation:rule="has(self.cluster) != has(self.kubeconfigSecret)",message="give either cluster or kubeconfigSecret"
type MoveTarget struct {
	// The name of a Cluster in this namespace to use as the target. Set either this or kubeconfigSecret.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Cluster string `json:"cluster,omitempty"`
	// An admin kubeconfig for the target. Set either this or cluster.
	KubeconfigSecret *SecretKey `json:"kubeconfigSecret,omitempty"`
}

// MovePhase is the step that a management move has reached.
type MovePhase string

// These are the phases of a management move, in order. From MoveDeleting on, the move can't be rolled back.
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

// These are the types of a management move's conditions. Their reason is the phase.
const (
	// MoveDoneCondition is true once the objects are in the target.
	MoveDoneCondition = "Done"
	// MoveFailedCondition is true once the move has been rolled back.
	MoveFailedCondition = "Failed"
)

// MoveStatus is the progress of a management move. After a restart, the operator resumes the move from it.
type MoveStatus struct {
	// The current phase. A move goes through Waiting, Installing, Checking, Copying, Verifying, Deleting, Unpausing and
	// Done. The other phases are DryRun, RollingBack and Failed.
	Phase MovePhase `json:"phase,omitempty"`
	// What the current phase is waiting for, or how the move ended.
	Message string `json:"message,omitempty"`
	// The conditions Done and Failed. Each is true in the phase of its name.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The time since which the current phase has been blocked.
	StuckSince metav1.Time `json:"stuckSince,omitzero"`
	// Why the move was rolled back.
	Failure string `json:"failure,omitempty"`
	// The objects that move, with owners before their dependents.
	Objects []MovedObject `json:"objects,omitempty"`
	// The control planes of this namespace that still have pods or forwarders in this cluster. It is set in phase Done.
	StillHosted []string `json:"stillHosted,omitempty"`
	// True if this cluster no longer hosts or manages any control plane, and has none of Metal3's hosts or pools, in any
	// namespace. It is set in phase Done.
	SourceCanBeDeleted *bool `json:"sourceCanBeDeleted,omitempty"`
}

// MovedObject identifies an object in the namespace that is being moved.
type MovedObject struct {
	// The object's API group and version.
	// +required
	APIVersion string `json:"apiVersion"`
	// The object's kind.
	// +required
	Kind string `json:"kind"`
	// The object's name.
	// +required
	Name string `json:"name"`
	// True if the object is copied but not deleted from this cluster, because another namespace uses it.
	Stays bool `json:"stays,omitempty"`
}
