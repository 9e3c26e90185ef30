package v1alpha1

// Upgrade holds the settings for a change of spec.version to the next minor version.
type Upgrade struct {
	// How long the new image keeps serving the old minor version, counted from when all replicas are ready on it. Until the
	// served version rises, setting the former spec.version goes back with every write kept. The default is 0.
	Soak Duration `json:"soak,omitempty"`
	// Findings of `nacelle upgrade check` that don't hold back the served version. Each is an ID, such as runtime/worker-1,
	// or a whole kind: api, kubelet, runtime or stored. The list also applies to later upgrades.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=320
	// +kubebuilder:validation:items:Pattern=`^(api|kubelet|runtime|stored)(/.+)?$`
	Ignore []string `json:"ignore,omitempty"`
	// How long an API that the next version removes counts as in use after its last call. The default is 24h.
	APICallWindow Duration `json:"apiCallWindow,omitempty"`
}
