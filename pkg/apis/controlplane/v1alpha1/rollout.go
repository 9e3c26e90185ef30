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
	// +kubebuilder:validation:XValidation:rule="self.selector == oldSelf.selector",message="selector can't be changed; create another rollout"
	// +kubebuilder:validation:XValidation:rule="has(self.namespaces) == has(oldSelf.namespaces) && (!has(self.namespaces) || self.namespaces == oldSelf.namespaces)",message="namespaces can't be changed; create another rollout"
	// +kubebuilder:validation:XValidation:rule="has(self.version) == has(oldSelf.version) && (!has(self.version) || self.version == oldSelf.version)",message="version can't be changed; create another rollout"
	// +kubebuilder:validation:XValidation:rule="!has(self.dryRun) || !self.dryRun || has(oldSelf.dryRun) && oldSelf.dryRun",message="a rollout can't become a dry run; pause it or delete it"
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
// +kubebuilder:validation:XValidation:rule="has(self.version) != (has(self.operatorImage) && self.operatorImage)",message="give either version or operatorImage"
type RolloutSpec struct {
	// Selects the Hosted control planes by their labels, once, when the rollout begins. An empty selector selects all. At most
	// 1,000 may match. It can't be changed.
	// +required
	Selector metav1.LabelSelector `json:"selector"`
	// The namespaces to select from, or "*" for all. The default is this object's namespace, and the operator's allowRollout
	// setting must allow any other. It can't be changed.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$`
	Namespaces []string `json:"namespaces,omitempty"`
	// The Kubernetes version to upgrade to, such as v1.37.2. Set either this or operatorImage. It can't be changed.
	// +kubebuilder:validation:Pattern=`^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$`
	Version string `json:"version,omitempty"`
	// Keeps each control plane's spec.version, and gives it the operator's present image and templates for that version.
	OperatorImage bool `json:"operatorImage,omitempty"`
	// How many control planes must have been upgraded to an image before the others get it.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Canaries *int32 `json:"canaries,omitempty"`
	// The control planes that match it are taken first, and so are the canaries. The order is otherwise by namespace and name.
	// It is read once, when the rollout begins.
	CanarySelector *metav1.LabelSelector `json:"canarySelector,omitempty"`
	// How many control planes are taken at a time, from the rehearsal until the workers are upgraded.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MaxConcurrent int32 `json:"maxConcurrent,omitempty"`
	// How many of those may have a pod on the same node of a hosting cluster.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=50
	MaxPerNode int32 `json:"maxPerNode,omitempty"`
	// How long the operator must have seen a control plane work on the new image before it takes the second step.
	// +kubebuilder:default="10m"
	Soak Duration `json:"soak,omitempty"`
	// How long a control plane may be unhealthy before it is skipped or, during the soak, goes back.
	// +kubebuilder:default="2m"
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be more than 0"
	GracePeriod Duration `json:"gracePeriod,omitempty"`
	// How long the replacement of a control plane's pods may take, for each replica.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]')",message="must be more than 0"
	ReadyTimeout Duration `json:"readyTimeout,omitempty"`
	// The times at which either step of an upgrade may begin. The default is any time. Going back and a dry run ignore it.
	MaintenanceWindow *MaintenanceWindow `json:"maintenanceWindow,omitempty"`
	// Leaves the workers to each control plane's owner, or to hosted.cluster.workerUpgrades.
	SkipWorkers bool `json:"skipWorkers,omitempty"`
	// While it is true, no control plane begins either step. Those in their soak are still watched, and can go back.
	Paused bool `json:"paused,omitempty"`
	// Only rehearses, and changes no control plane's spec or pods. Setting it to false starts the rollout from the beginning.
	DryRun bool `json:"dryRun,omitempty"`
}

// MaintenanceWindow is a time of the day, on some days of the week.
// +kubebuilder:validation:XValidation:rule="self.start != self.end",message="start and end must differ"
type MaintenanceWindow struct {
	// The days on which the window opens. The default is every day.
	// +listType=set
	// +kubebuilder:validation:MaxItems=7
	// +kubebuilder:validation:items:Enum=Monday;Tuesday;Wednesday;Thursday;Friday;Saturday;Sunday
	Days []string `json:"days,omitempty"`
	// When the window opens, such as "22:00".
	// +required
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	Start string `json:"start"`
	// When it closes, up to "24:00". A time before start is on the next day.
	// +required
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:Pattern=`^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$`
	End string `json:"end"`
	// The name of a time zone in the IANA database, such as Europe/Berlin.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// These are the types of a rollout's conditions.
const (
	// RolloutConditionProgressing is true until the rollout is done, or has halted and has no control plane left in hand.
	RolloutConditionProgressing = "Progressing"
	// RolloutConditionDone is true when every control plane is upgraded, rehearsed or skipped.
	RolloutConditionDone = "Done"
	// RolloutConditionHalted is true once a control plane has got worse or has failed. It then stays true.
	RolloutConditionHalted = "Halted"
)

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
	// The conditions Progressing, Done and Halted.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The metadata.generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// True if this status is that of a dry run.
	DryRun bool `json:"dryRun,omitempty"`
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
	// The image that the control plane is upgraded to. It is set when its turn comes.
	Image string `json:"image,omitempty"`
	// The hosting cluster's nodes that have its pods, during its turn. Those of another cluster have its address as a prefix.
	// +listType=atomic
	HostingNodes []string `json:"hostingNodes,omitempty"`
	// How much of the soak has passed. It rises in steps of a tenth of the soak.
	SoakedSeconds int64 `json:"soakedSeconds,omitempty"`
}
