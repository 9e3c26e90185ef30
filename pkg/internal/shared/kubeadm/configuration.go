package kubeadm

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// The API versions of a ClusterConfiguration. kubeadm reads v1beta4 since Kubernetes 1.31.
var (
	V1Beta3 = metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta3", Kind: "ClusterConfiguration"}
	V1Beta4 = metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "ClusterConfiguration"}
)

// ClusterConfiguration holds the fields of kubeadm's type of that name that Nacelle reads or writes.
// It can be parsed from both v1beta3 and v1beta4.
type ClusterConfiguration struct {
	metav1.TypeMeta      `json:",inline"`
	KubernetesVersion    string     `json:"kubernetesVersion"`
	ControlPlaneEndpoint string     `json:"controlPlaneEndpoint,omitempty"`
	ImageRepository      string     `json:"imageRepository,omitempty"`
	Networking           Networking `json:"networking"`

	// Only an import reads the components and kubeadm's own feature gates. A joining worker doesn't need them.
	APIServer         Component       `json:"apiServer,omitzero"`
	ControllerManager Component       `json:"controllerManager,omitzero"`
	Scheduler         Component       `json:"scheduler,omitzero"`
	Etcd              Etcd            `json:"etcd,omitzero"`
	FeatureGates      map[string]bool `json:"featureGates,omitempty"`
}

// Networking holds the cluster's DNS domain and its address ranges, each a comma-separated list of CIDRs.
type Networking struct {
	ServiceSubnet string `json:"serviceSubnet,omitempty"`
	PodSubnet     string `json:"podSubnet,omitempty"`
	DNSDomain     string `json:"dnsDomain"`
}

// Etcd holds the settings of the etcd that kubeadm runs on the control plane nodes.
type Etcd struct {
	Local Component `json:"local"`
}

// Component holds the user's settings for one program of the control plane.
type Component struct {
	CertSANs     []string    `json:"certSANs"`
	ExtraArgs    ExtraArgs   `json:"extraArgs"`
	ExtraEnvs    []NameValue `json:"extraEnvs"`
	ExtraVolumes []NameValue `json:"extraVolumes"`
}

// NameValue is a flag, an environment variable or, with only its name, a volume.
type NameValue struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ExtraArgs are a component's flags. They override the flags of the same name that kubeadm would set.
type ExtraArgs []NameValue

// UnmarshalJSON reads the flags as a list, as in v1beta4, or as a map, as in v1beta3.
func (a *ExtraArgs) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return yaml.Unmarshal(data, (*[]NameValue)(a))
	}
	var byName map[string]string
	err := yaml.Unmarshal(data, &byName)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		*a = append(*a, NameValue{name, byName[name]})
	}
	return err
}

// All returns every value that is given for a flag.
func (a ExtraArgs) All(name string) (values []string) {
	for _, arg := range a {
		if arg.Name == name {
			values = append(values, arg.Value)
		}
	}
	return values
}

// Last returns the last value that is given for a flag, or "". That value is in effect if the flag takes only one.
func (a ExtraArgs) Last(name string) string {
	if values := a.All(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
