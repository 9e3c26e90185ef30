package v1alpha1

// ClusterSettings are those of `nacelle server`.
type ClusterSettings struct {
	// Fixed at the first start. With Cluster API it comes from the Cluster's clusterNetwork.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Pattern=`^[0-9a-fA-F:.]+/[0-9]+$`
	ServiceCIDR []string `json:"serviceCIDR,omitempty"`
	// Can only be widened. With Cluster API it comes from the Cluster's clusterNetwork.
	// +kubebuilder:validation:MaxItems=2
	// +kubebuilder:validation:items:Pattern=`^[0-9a-fA-F:.]+/[0-9]+$`
	PodCIDR []string `json:"podCIDR,omitempty"`
	// With Cluster API it comes from the Cluster's clusterNetwork.
	ClusterDomain string `json:"clusterDomain,omitempty"`
	// How long certificates last, such as 365d.
	CertLifetime Duration `json:"certLifetime,omitempty"`
	// Reaches nodes through the tunnel. True by default.
	Tunnel *bool `json:"tunnel,omitempty"`
	// Destinations that the API server dials without the tunnel.
	DialDirectly []string `json:"dialDirectly,omitempty"`
	// Runs Nacelle's pod network. True by default.
	PodNetwork *bool `json:"podNetwork,omitempty"`
	// Runs kube-proxy. True by default.
	KubeProxy *bool `json:"kubeProxy,omitempty"`
	// Runs CoreDNS. True by default.
	DNS *bool `json:"dns,omitempty"`
	// A registry that has the add-ons' images.
	ImageMirror string `json:"imageMirror,omitempty"`
	// The agent of nodes that kubeadm joins. By default it is the control plane's image.
	AgentImage string `json:"agentImage,omitempty"`
	// A Secret in the tenant's kube-system.
	AgentImagePullSecret string `json:"agentImagePullSecret,omitempty"`
	// The log level.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=5
	Verbosity int32 `json:"verbosity,omitempty"`
}

// Join publishes a line that joins a worker.
type Join struct {
	// Keeps the Secret.
	Publish bool `json:"publish,omitempty"`
	// The token is replaced halfway through this.
	TTL Duration `json:"ttl,omitempty"`
}

// CA is the user's own.
type CA struct {
	// A Secret beside the pods, with tls.crt and tls.key. A running tenant moves to it at the next rotate.ca.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	SecretName string `json:"secretName,omitempty"`
}

// Count is how often something has been asked for.
// +kubebuilder:validation:Minimum=0
type Count int32

// Rotate holds requests for rotations.
type Rotate struct {
	// The certificates.
	Certs Count `json:"certs,omitempty"`
	// The cluster's CA.
	CA Count `json:"ca,omitempty"`
	// The CA of etcd.
	EtcdCA Count `json:"etcdCA,omitempty"`
	// The key that signs service-account tokens.
	ServiceAccountKey Count `json:"serviceAccountKey,omitempty"`
	// The key that encrypts Secrets.
	EncryptionKey Count `json:"encryptionKey,omitempty"`
	// The admin's credential, which the published kubeconfig holds.
	Admin Count `json:"admin,omitempty"`
	// How long the old CA or service-account key stays trusted.
	Overlap Duration `json:"overlap,omitempty"`
	// Goes on without these nodes, which must then join again.
	SkipNodes []string `json:"skipNodes,omitempty"`
	// Drops the service-account key before pods' tokens have been refreshed.
	SkipPods bool `json:"skipPods,omitempty"`
}
