package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// Service is the API's Service.
type Service struct {
	// ClusterIP by default.
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	Type corev1.ServiceType `json:"type,omitempty"`
	// 6443 by default; for a LoadBalancer, the port of controlPlaneEndpoint.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
	// By default the port of controlPlaneEndpoint if that is from 30000 to 32767, or else the hosting cluster's choice.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	NodePort int32 `json:"nodePort,omitempty"`
	// For the Service.
	Annotations map[string]string `json:"annotations,omitempty"`
	// As in a Service.
	LoadBalancerClass string `json:"loadBalancerClass,omitempty"`
	// As in a Service.
	LoadBalancerSourceRanges []string `json:"loadBalancerSourceRanges,omitempty"`
}

// Ingress passes TLS through for the endpoint's host name.
type Ingress struct {
	// Makes the Ingress.
	Enabled bool `json:"enabled,omitempty"`
	// Its class.
	ClassName string `json:"className,omitempty"`
	// Added to those for ingress-nginx and HAProxy.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// TLSRoute passes TLS through for the endpoint's host name.
type TLSRoute struct {
	// Makes the TLSRoute.
	Enabled bool `json:"enabled,omitempty"`
	// For an older Gateway API.
	// +kubebuilder:validation:Pattern=`^gateway\.networking\.k8s\.io/v[a-z0-9]+$`
	APIVersion string `json:"apiVersion,omitempty"`
	// Gateways with a TLS listener in Passthrough mode.
	ParentRefs []ParentRef `json:"parentRefs,omitempty"`
}

// ParentRef is the Gateway API's. The Gateway decides which namespaces may attach to it.
type ParentRef struct {
	// As in a TLSRoute.
	Group string `json:"group,omitempty"`
	// As in a TLSRoute.
	Kind string `json:"kind,omitempty"`
	// As in a TLSRoute.
	Namespace string `json:"namespace,omitempty"`
	// As in a TLSRoute.
	// +required
	Name string `json:"name"`
	// As in a TLSRoute.
	SectionName string `json:"sectionName,omitempty"`
	// As in a TLSRoute.
	Port int32 `json:"port,omitempty"`
}

// NetworkPolicy keeps etcd to the tenant's own pods, and can narrow the other ports.
type NetworkPolicy struct {
	// True by default.
	Enabled *bool `json:"enabled,omitempty"`
	// Who can reach the API; everyone by default. The operator must be among them.
	APIFrom []networkingv1.NetworkPolicyPeer `json:"apiFrom,omitempty"`
	// Who can read metrics; any pod by default, and no one if it is empty.
	MetricsFrom []networkingv1.NetworkPolicyPeer `json:"metricsFrom,omitzero"`
}
