package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Type says where a control plane runs.
// +kubebuilder:validation:Enum=Hosted;Host;External
type Type string

// These are the types of control plane.
const (
	// Hosted is a control plane that the operator runs as pods.
	Hosted Type = "Hosted"
	// Host is the control plane of the cluster that the operator itself runs in.
	Host Type = "Host"
	// External is the control plane of any other existing cluster.
	External Type = "External"
)

// NacelleControlPlane is a Kubernetes control plane. It is either a set of pods that the operator runs (Hosted), the
// operator's own cluster (Host), or any other existing cluster (External).
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ncp,categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=.spec.type
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=.status.version
// +kubebuilder:printcolumn:name=Endpoint,type=string,JSONPath=.status.endpoint
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=.status.message
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,46}[a-z0-9])?$')",message="the name must be at most 48 lower-case letters, digits and dashes"
type NacelleControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self.type != 'Hosted' || has(self.version)",message="a Hosted control plane needs a version"
	// +kubebuilder:validation:XValidation:rule="self.type == oldSelf.type",message="type can't be changed"
	// +kubebuilder:validation:XValidation:rule="!has(oldSelf.controlPlaneEndpoint) || has(self.controlPlaneEndpoint) && self.controlPlaneEndpoint.host == oldSelf.controlPlaneEndpoint.host && self.controlPlaneEndpoint.port == oldSelf.controlPlaneEndpoint.port",message="controlPlaneEndpoint can't be changed once it is set"
	// +kubebuilder:validation:XValidation:rule="!has(self.host) || !has(oldSelf.host) || self.host.clusterRole == oldSelf.host.clusterRole",message="host.clusterRole can't be changed"
	Spec   ControlPlaneSpec   `json:"spec"`
	Status ControlPlaneStatus `json:"status,omitzero"`
}

// NacelleControlPlaneList is a list of control planes.
// +kubebuilder:object:root=true
type NacelleControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NacelleControlPlane `json:"items"`
}

// ControlPlaneSpec is the desired state of a control plane.
// +kubebuilder:validation:XValidation:rule="self.type == 'Hosted' || !(has(self.hosted) || has(self.hosting) || has(self.move) || has(self.replicas) || has(self.rollout))",message="hosted, hosting, move, replicas and rollout are only for type Hosted"
// +kubebuilder:validation:XValidation:rule="(self.type == 'Host') == has(self.host)",message="type Host needs host, and no other type takes it"
// +kubebuilder:validation:XValidation:rule="(self.type == 'External') == has(self.external)",message="type External needs external, and no other type takes it"
// +kubebuilder:validation:XValidation:rule="self.type != 'Hosted' || !has(self.addJoinObjects) || !self.addJoinObjects",message="a Hosted control plane always has the join objects"
type ControlPlaneSpec struct {
	// Hosted runs a new control plane as pods. Host uses the operator's own cluster, and External uses any other existing
	// cluster. The type can't be changed.
	// +required
	Type Type `json:"type"`
	// The Kubernetes version, such as v1.37.2. It is required for type Hosted. For the other types, only Cluster API reads
	// it.
	// +kubebuilder:validation:Pattern=`^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$`
	Version string `json:"version,omitempty"`
	// The number of pods of a Hosted control plane. The default is 1. Use 3 to survive the loss of a pod, or 0 to stop the
	// control plane.
	// +kubebuilder:validation:Enum=0;1;3;5;7
	Replicas *int32 `json:"replicas,omitempty"`
	// The address at which workers and users reach the API. If a Cluster refers to this control plane, the operator fills it
	// in. It can't be changed once it is set.
	ControlPlaneEndpoint Endpoint `json:"controlPlaneEndpoint,omitzero"`
	// Requests that the pods of a Hosted control plane be replaced.
	Rollout Rollout `json:"rollout,omitzero"`
	// Runs the pods of a Hosted control plane in a cluster other than the operator's. Changing it starts a tenant move,
	// which takes the pods and their data to the new hosting cluster.
	Hosting *Hosting `json:"hosting,omitempty"`
	// The settings for a tenant move, which a change of hosting starts.
	Move TenantMove `json:"move,omitzero"`
	// The settings of a Hosted control plane. Except for deletionPolicy, reuseData, platformAssignsUser and upgrade, they
	// are the values of the tenant Helm chart, with the same names and defaults.
	Hosted HostedSpec `json:"hosted,omitzero"`
	// The settings of a Host control plane.
	Host *HostSpec `json:"host,omitempty"`
	// The settings of an External control plane.
	External *ExternalSpec `json:"external,omitempty"`
	// Creates the ConfigMaps and RBAC objects that `kubeadm join` needs, if a Host or External cluster lacks them.
	AddJoinObjects bool `json:"addJoinObjects,omitempty"`
	// The NacelleHooks to apply once the API is ready.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Hooks []HookUse `json:"hooks,omitempty"`
}

// Endpoint is the address of an API server.
type Endpoint struct {
	// A DNS name or an IP address.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-a-zA-Z0-9.:]+$`
	Host string `json:"host"`
	// The TCP port.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// Rollout requests that a control plane's pods be replaced.
type Rollout struct {
	// Once this time has passed, the pods are replaced one at a time. The new pods use the operator's current templates and
	// image.
	After metav1.Time `json:"after,omitzero"`
}

// Hosting names the cluster that runs a control plane's pods, when that is not the operator's own cluster.
type Hosting struct {
	// The kubeconfig of the hosting cluster. The operator has only this kubeconfig's permissions there.
	// +required
	KubeconfigSecret SecretKey `json:"kubeconfigSecret"`
	// The namespace for the pods in the hosting cluster. It must exist. By default it has the same name as this object's
	// namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}

// TenantMove holds the settings for moving a control plane to another hosting cluster.
type TenantMove struct {
	// The HOST or HOST:PORT at which the API's Service will be reached in the new hosting cluster. The port defaults to the
	// endpoint's port. A LoadBalancer Service needs no address.
	// +kubebuilder:validation:MaxLength=260
	Address string `json:"address,omitempty"`
	// How long the move may take to switch to the new pod before it is rolled back. The default is 10m.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,4}(s|m|h))+$`
	// +kubebuilder:validation:MaxLength=16
	Timeout string `json:"timeout,omitempty"`
	// Removes the forwarders of all moves up to this number; see status.forwarders. Their volumes are kept.
	// +kubebuilder:validation:Minimum=0
	StopForwarding int32 `json:"stopForwarding,omitempty"`
}

// SecretKey selects one key of a Secret in the same namespace as the object that refers to it.
type SecretKey struct {
	// The name of a Secret in this object's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// The key that holds the kubeconfig.
	// +kubebuilder:default=value
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// HostSpec holds the permissions that a Host control plane requests.
type HostSpec struct {
	// The ClusterRole that the published kubeconfig is bound to. The operator's allowHost setting must allow this role for
	// this namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ClusterRole string `json:"clusterRole"`
}

// ExternalSpec says how to reach an existing cluster.
type ExternalSpec struct {
	// An admin kubeconfig for the cluster. The operator uses it to create a credential of its own. After that, you can
	// delete the Secret.
	// +required
	KubeconfigSecret SecretKey `json:"kubeconfigSecret"`
}

// HookUse selects a NacelleHook for a control plane.
type HookUse struct {
	// The name of the NacelleHook.
	// +required
	// +kubebuilder:validation:MaxLength=58
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// Values for the variables that the hook declares.
	Variables map[string]string `json:"variables,omitempty"`
	// If true, the control plane is not Available until the hook's objects are ready.
	Wait bool `json:"wait,omitempty"`
}
