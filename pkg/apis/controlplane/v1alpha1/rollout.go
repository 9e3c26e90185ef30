package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutKind is the kind of a NacelleRollout.
const RolloutKind = "NacelleRollout"

// NacelleRollout upgrades a set of Hosted control planes, a few at a time. It rehearses each upgrade on a copy of the
// control plane, and halts if one gets worse.
// +kubebuilder:object:root=true
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=.status.phase
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=.status.message
type NacelleRollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec   RolloutSpec   `json:"spec"`
	Status RolloutStatus `json:"status,omitzero"`
}

// NacelleRolloutList is a list of rollouts.
// +kubebuilder:object:root=true
type NacelleRolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NacelleRollout `json:"items"`
}

// RolloutSpec says which control planes to upgrade, to what, and how fast.
type RolloutSpec struct {
	// Selects the control planes by their labels.
	// +required
	Selector metav1.LabelSelector `json:"selector"`
	// The Kubernetes version to upgrade to, such as v1.37.2. Set either this or operatorImage.
	// +kubebuilder:validation:Pattern=`^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$`
	Version string `json:"version,omitempty"`
	// Keeps each control plane's spec.version, and gives it the operator's present image and templates for that version.
	OperatorImage bool `json:"operatorImage,omitempty"`
	// Starts no further control plane while it is true.
	Paused bool `json:"paused,omitempty"`
	// Only rehearses, and changes no control plane.
	DryRun bool `json:"dryRun,omitempty"`
}

// RolloutPhase is the state of a rollout as a whole.
type RolloutPhase string

// These are the phases of a rollout.
const (
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutWaiting     RolloutPhase = "Waiting"
	RolloutPaused      RolloutPhase = "Paused"
	RolloutHalted      RolloutPhase = "Halted"
	RolloutDone        RolloutPhase = "Done"
)

// RolloutStatus is the progress of a rollout. After a restart, the operator resumes the rollout from it.
type RolloutStatus struct {
	// Progressing, Waiting, Paused, Halted or Done.
	Phase RolloutPhase `json:"phase,omitempty"`
	// One line on the progress, or on why the rollout is waiting or has halted.
	Message string `json:"message,omitempty"`
	// The rollout's conditions.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The metadata.generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The selected control planes, in the order in which they are taken.
	// +listType=atomic
	Tenants []RolloutTenant `json:"tenants,omitempty"`
}

// TenantPhase is the step that one control plane has reached in a rollout.
type TenantPhase string

// These are the phases of a control plane in a rollout.
const (
	TenantPending        TenantPhase = "Pending"
	TenantRehearsing     TenantPhase = "Rehearsing"
	TenantReplacingImage TenantPhase = "ReplacingImage"
	TenantSoaking        TenantPhase = "Soaking"
	TenantRaisingVersion TenantPhase = "RaisingVersion"
	TenantUpgradingNodes TenantPhase = "UpgradingNodes"
	TenantGoingBack      TenantPhase = "GoingBack"

	// A control plane ends in one of the phases below.

	TenantUpgraded  TenantPhase = "Upgraded"
	TenantRehearsed TenantPhase = "Rehearsed"
	TenantSkipped   TenantPhase = "Skipped"
	TenantWentBack  TenantPhase = "WentBack"
	TenantFailed    TenantPhase = "Failed"
)

// RolloutTenant is the progress of one control plane in a rollout.
type RolloutTenant struct {
	// The control plane's namespace.
	// +required
	Namespace string `json:"namespace"`
	// The control plane's name.
	// +required
	Name string `json:"name"`
	// True if the other control planes wait for this one.
	Canary bool `json:"canary,omitempty"`
	// It goes through Pending, Rehearsing, ReplacingImage, Soaking, RaisingVersion and UpgradingNodes, or turns to GoingBack.
	// It ends as Upgraded, Rehearsed, Skipped, WentBack or Failed.
	Phase TenantPhase `json:"phase,omitempty"`
	// When the phase began.
	Since metav1.Time `json:"since,omitzero"`
	// What the phase is waiting for, or why the control plane ended in it.
	Message string `json:"message,omitempty"`
}
