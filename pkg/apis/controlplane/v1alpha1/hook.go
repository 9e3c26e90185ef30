package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Target is the cluster that a hook's manifest goes to.
// +kubebuilder:validation:Enum=Hosting;Tenant
type Target string

// The targets of a manifest.
const (
	TargetHosting Target = "Hosting"
	TargetTenant  Target = "Tenant"
)

// VariableType is what a variable's value must be.
// +kubebuilder:validation:Enum=String;Integer;Boolean
type VariableType string

// The types of a variable.
const (
	StringVariable  VariableType = "String"
	IntegerVariable VariableType = "Integer"
	BooleanVariable VariableType = "Boolean"
)

// NacelleHook holds manifests that are applied for each control plane that names it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name=Namespaces,type=string,JSONPath=.spec.allowedNamespaces
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 58",message="the name must be at most 58 characters"
type NacelleHook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec HookSpec `json:"spec"`
}

// NacelleHookList is a list of hooks.
// +kubebuilder:object:root=true
type NacelleHookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NacelleHook `json:"items"`
}

// HookSpec is what a hook applies, and for whom.
type HookSpec struct {
	// The namespaces whose control planes may use it. `*` is all of them.
	// +required
	AllowedNamespaces []string `json:"allowedNamespaces"`
	// What a control plane may set.
	// +listType=map
	// +listMapKey=name
	Variables []Variable `json:"variables,omitempty"`
	// Applied in this order.
	// +required
	// +kubebuilder:validation:MinItems=1
	Manifests []Manifest `json:"manifests"`
}

// Variable is a value that a control plane gives to a hook.
type Variable struct {
	// Templates use it as `$(vars.NAME)`.
	// +required
	// +kubebuilder:validation:Pattern=`^[a-zA-Z][a-zA-Z0-9_]*$`
	Name string `json:"name"`
	// An Integer or a Boolean becomes one in the manifest, where it is a field's whole value.
	// +kubebuilder:default=String
	Type VariableType `json:"type,omitempty"`
	// Without one, every control plane must give a value.
	Default *string `json:"default,omitempty"`
	// A regular expression that the whole value must match.
	Pattern string `json:"pattern,omitempty"`
}

// Manifest is some objects for one cluster.
type Manifest struct {
	// Hosting is the cluster that runs the control plane's controllers. Tenant is the one that it serves.
	// +required
	Target Target `json:"target"`
	// YAML documents. Values may hold `$(nacelle.name)`, `$(nacelle.namespace)`, `$(nacelle.kubeconfigSecret)` and `$(vars.NAME)`.
	// +required
	// +kubebuilder:validation:MinLength=1
	Template string `json:"template"`
}
