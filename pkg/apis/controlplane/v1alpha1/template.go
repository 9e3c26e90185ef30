package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NacelleControlPlaneTemplate is the control plane of a ClusterClass.
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ncpt,categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
type NacelleControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +required
	Spec TemplateSpec `json:"spec"`
}

// NacelleControlPlaneTemplateList is a list of templates.
// +kubebuilder:object:root=true
type NacelleControlPlaneTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []NacelleControlPlaneTemplate `json:"items"`
}

// TemplateSpec has the shape that Cluster API demands.
type TemplateSpec struct {
	// What each Cluster's control plane is made from.
	// +required
	Template Template `json:"template"`
}

// Template is a control plane without a name.
type Template struct {
	// For each control plane.
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// The spec of a NacelleControlPlane. The Cluster's topology sets version and replicas.
	// +required
	Spec ControlPlaneSpec `json:"spec"`
}

// TemplateMetadata is copied to each control plane.
type TemplateMetadata struct {
	// Its labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Its annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
}
