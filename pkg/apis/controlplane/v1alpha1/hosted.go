package v1alpha1

import corev1 "k8s.io/api/core/v1"

// DeletionPolicy says what becomes of a deleted control plane's data.
// +kubebuilder:validation:Enum=Keep;Delete
type DeletionPolicy string

// The deletion policies.
const (
	KeepData   DeletionPolicy = "Keep"
	DeleteData DeletionPolicy = "Delete"
)

// Duration is Go's, or whole days.
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^(0|[0-9]{1,4}d|([0-9]+(s|m|h))+)$`
type Duration string

// Size is a number of bytes with a unit.
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:Pattern=`^[0-9]+(\.[0-9]+)?(Mi|Gi|Ti|M|G|T)$`
type Size string

// HostedSpec is a control plane that runs as pods.
type HostedSpec struct {
	// Whether the volumes and the identity outlive this object. The default is Keep.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// Starts from the volumes and the identity that an earlier control plane of this name left.
	ReuseData bool `json:"reuseData,omitempty"`
	// Leaves runAsUser, runAsGroup and fsGroup to a platform that assigns them.
	PlatformAssignsUser bool `json:"platformAssignsUser,omitempty"`

	TenantValues `json:",inline"`
}

// TenantValues are the values of the tenant chart, under the same names.
type TenantValues struct {
	// By default, the image that the operator knows for the version.
	Image string `json:"image,omitempty"`
	// As in a pod.
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// The names of Secrets beside the pods.
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`

	// HOST or HOST:PORT at which the API is reached, unless controlPlaneEndpoint or Cluster API says. A LoadBalancer needs none.
	Endpoint string `json:"endpoint,omitempty"`
	// More names or addresses for the API's certificate.
	SANs []string `json:"sans,omitempty"`
	// The API's Service.
	Service Service `json:"service,omitzero"`
	// TLS passthrough by an Ingress.
	Ingress Ingress `json:"ingress,omitzero"`
	// TLS passthrough by the Gateway API.
	TLSRoute TLSRoute `json:"tlsRoute,omitzero"`
	// Who can reach the pods.
	NetworkPolicy NetworkPolicy `json:"networkPolicy,omitzero"`

	// A join command in the Secret ncp-NAME-join.
	Join Join `json:"join,omitzero"`
	// Your own CA.
	CA CA `json:"ca,omitzero"`
	// Raise a number to rotate that credential once.
	Rotate Rotate `json:"rotate,omitzero"`
	// The tenant cluster's own settings.
	Cluster ClusterSettings `json:"cluster,omitzero"`
	// One volume a replica.
	Storage Storage `json:"storage,omitzero"`
	// Scheduled backups.
	Backups Backups `json:"backups,omitzero"`
	// Starts from a backup.
	Restore Restore `json:"restore,omitzero"`
	// For the Prometheus Operator and Grafana.
	Monitoring Monitoring `json:"monitoring,omitzero"`

	// name=value flags for the upstream components.
	ExtraArgs ExtraArgs `json:"extraArgs,omitzero"`
	// As in a pod.
	ExtraVolumes []corev1.Volume `json:"extraVolumes,omitempty"`
	// For the server container, and a restore.
	ExtraVolumeMounts []corev1.VolumeMount `json:"extraVolumeMounts,omitempty"`
	// For the server container, and a restore.
	ExtraEnv []corev1.EnvVar `json:"extraEnv,omitempty"`
	// The containers' requests and limits.
	Resources Resources `json:"resources,omitzero"`

	// As in a pod.
	// +kubebuilder:validation:Minimum=0
	RunAsUser *int64 `json:"runAsUser,omitempty"`
	// As in a pod.
	// +kubebuilder:validation:Minimum=0
	RunAsGroup *int64 `json:"runAsGroup,omitempty"`
	// As in a pod.
	// +kubebuilder:validation:Minimum=0
	FSGroup *int64 `json:"fsGroup,omitempty"`
	// More labels for the pods.
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// More annotations for the pods.
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
	// As in a pod.
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// As in a pod.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// As in a pod.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// As in a pod.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// By default the replicas are spread over nodes and zones.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
}

// ExtraArgs are passed upstream.
type ExtraArgs struct {
	// For kube-apiserver.
	APIServer []Argument `json:"apiserver,omitempty"`
	// For the controller-manager.
	ControllerManager []Argument `json:"controllerManager,omitempty"`
	// For the scheduler.
	Scheduler []Argument `json:"scheduler,omitempty"`
	// For etcd.
	Etcd []Argument `json:"etcd,omitempty"`
}

// Argument is name=value.
// +kubebuilder:validation:Pattern=`^[^\s=]+(=[^\n]*)?$`
type Argument string

// Resources are those of a replica's containers.
type Resources struct {
	// Of the server.
	Server ContainerResources `json:"server,omitzero"`
	// Of the sidecar.
	Sidecar ContainerResources `json:"sidecar,omitzero"`
}

// ContainerResources replace the chart's, amount by amount.
type ContainerResources struct {
	// As in a container.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// As in a container.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// Monitoring turns on objects for the Prometheus Operator and Grafana.
type Monitoring struct {
	// Makes a ServiceMonitor.
	ServiceMonitor bool `json:"serviceMonitor,omitempty"`
	// Makes a PrometheusRule.
	AlertRules bool `json:"alertRules,omitempty"`
	// Makes a ConfigMap for Grafana's dashboard sidecar.
	Dashboard bool `json:"dashboard,omitempty"`
	// For the ServiceMonitor and the rules.
	Labels map[string]string `json:"labels,omitempty"`
}
