package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Type says where a control plane runs.
// +kubebuilder:validation:Enum=Hosted;Host;External
type Type string

// The types of control plane.
const (
	Hosted   Type = "Hosted"
	Host     Type = "Host"
	External Type = "External"
)

// NacelleControlPlane is a Kubernetes control plane: pods that the operator runs, the operator's own cluster, or any other.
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
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Available")].message`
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

// ControlPlaneSpec is what a control plane should be.
// +kubebuilder:validation:XValidation:rule="self.type == 'Hosted' || !(has(self.hosted) || has(self.hosting) || has(self.move) || has(self.replicas) || has(self.rollout))",message="hosted, hosting, move, replicas and rollout are only for type Hosted"
// +kubebuilder:validation:XValidation:rule="(self.type == 'Host') == has(self.host)",message="type Host needs host, and no other type takes it"
// +kubebuilder:validation:XValidation:rule="(self.type == 'External') == has(self.external)",message="type External needs external, and no other type takes it"
// +kubebuilder:validation:XValidation:rule="self.type != 'Hosted' || !has(self.addJoinObjects) || !self.addJoinObjects",message="a Hosted control plane always has the join objects"
type ControlPlaneSpec struct {
	// Hosted runs pods, Host is the operator's own cluster, and External is any other. It can't be changed.
	// +required
	Type Type `json:"type"`
	// The Kubernetes version, such as v1.37.2. Hosted needs it. For the other types only Cluster API reads it.
	// +kubebuilder:validation:Pattern=`^v[1-9](\.(0|[1-9][0-9]{0,3})){2}$`
	Version string `json:"version,omitempty"`
	// How many pods a Hosted control plane has: 1 by default, or 3 to survive the loss of one. 0 stops it.
	// +kubebuilder:validation:Enum=0;1;3;5;7
	Replicas *int32 `json:"replicas,omitempty"`
	// Where workers and users reach the API. With Cluster API the operator fills it in. It can't be changed.
	ControlPlaneEndpoint Endpoint `json:"controlPlaneEndpoint,omitzero"`
	// Replaces the pods of a Hosted control plane.
	Rollout Rollout `json:"rollout,omitzero"`
	// Puts the pods of a Hosted control plane in another cluster. Changing it moves them, with their data.
	Hosting *Hosting `json:"hosting,omitempty"`
	// How a change of hosting is carried out.
	Move TenantMove `json:"move,omitzero"`
	// The settings of a Hosted control plane. Apart from the first three, they are the tenant chart's values, with its defaults.
	Hosted HostedSpec `json:"hosted,omitzero"`
	// The settings of a Host control plane.
	Host *HostSpec `json:"host,omitempty"`
	// The settings of an External control plane.
	External *ExternalSpec `json:"external,omitempty"`
	// Gives a Host or External cluster those ConfigMaps and RBAC objects of `kubeadm join` that it lacks.
	AddJoinObjects bool `json:"addJoinObjects,omitempty"`
	// The NacelleHooks to apply once the API answers.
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

// Rollout asks for new pods.
type Rollout struct {
	// Once this time has passed, the pods are replaced one at a time, with the operator's present templates and image.
	After metav1.Time `json:"after,omitzero"`
}

// Hosting is another cluster that runs a control plane's pods.
type Hosting struct {
	// Reaches that cluster. The operator has no other rights there.
	// +required
	KubeconfigSecret SecretKey `json:"kubeconfigSecret"`
	// An existing namespace there. By default it has the name of this object's.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}

// TenantMove holds the settings of a move to another hosting cluster.
type TenantMove struct {
	// HOST or HOST:PORT of the API's Service in the cluster that hosting names. The port is the endpoint's by default. A LoadBalancer needs none.
	// +kubebuilder:validation:MaxLength=260
	Address string `json:"address,omitempty"`
	// A move that hasn't switched after this is rolled back. The default is 10m.
	// +kubebuilder:validation:Pattern=`^([0-9]{1,4}(s|m|h))+$`
	// +kubebuilder:validation:MaxLength=16
	Timeout string `json:"timeout,omitempty"`
	// Removes the forwarders that the moves up to this number have left. Their volumes stay.
	// +kubebuilder:validation:Minimum=0
	StopForwarding int32 `json:"stopForwarding,omitempty"`
}

// SecretKey is one key of a Secret in the object's own namespace.
type SecretKey struct {
	// A Secret in this object's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// The key that holds the kubeconfig.
	// +kubebuilder:default=value
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// HostSpec is the grant that a Host control plane asks for.
type HostSpec struct {
	// What the published kubeconfig may do. The operator's installer must have allowed this role for this namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ClusterRole string `json:"clusterRole"`
}

// ExternalSpec leads to an existing cluster.
type ExternalSpec struct {
	// An admin's kubeconfig, which the operator swaps for a credential of its own. The Secret may then be deleted.
	// +required
	KubeconfigSecret SecretKey `json:"kubeconfigSecret"`
}

// HookUse names a NacelleHook.
type HookUse struct {
	// The NacelleHook's name.
	// +required
	// +kubebuilder:validation:MaxLength=58
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// Values for the variables that the hook declares.
	Variables map[string]string `json:"variables,omitempty"`
	// Keeps the control plane from being Available until the hook's objects are ready.
	Wait bool `json:"wait,omitempty"`
}
