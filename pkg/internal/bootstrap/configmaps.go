package bootstrap

import (
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

const (
	kubeadmConfigMap = "kubeadm-config"
	kubeletConfigMap = "kubelet-config"
)

// clusterConfiguration is the part of kubeadm's type that a worker's join reads.
type clusterConfiguration struct {
	metav1.TypeMeta      `json:",inline"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint,omitempty"`
	ImageRepository      string `json:"imageRepository,omitempty"`
	Networking           struct {
		ServiceSubnet string `json:"serviceSubnet"`
		PodSubnet     string `json:"podSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
}

// ConfigMaps returns what `nacelle join` and `kubeadm join` read. server is the URL that they will use.
func ConfigMaps(settings cluster.Settings, server string, trust cluster.Trust) ([]managed.Object, error) {
	kubeadm := clusterConfiguration{
		TypeMeta:          metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "ClusterConfiguration"},
		KubernetesVersion: version.Kubernetes,
		ImageRepository:   settings.ImageMirror,
	}
	if !settings.Endpoint.IsZero() {
		kubeadm.ControlPlaneEndpoint = settings.Endpoint.String()
	}
	kubeadm.Networking.ServiceSubnet = settings.Services.String()
	kubeadm.Networking.PodSubnet = settings.Pods.String()
	kubeadm.Networking.DNSDomain = settings.Domain

	clusterInfo, infoErr := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: server, CertificateAuthorityData: []byte(trust.CAs)}},
	})
	kubeadmYAML, kubeadmErr := yaml.Marshal(kubeadm)
	kubeletYAML, kubeletErr := yaml.Marshal(KubeletConfig(settings))
	settingsJSON, settingsErr := json.MarshalIndent(settings, "", "  ")
	trustJSON, trustErr := json.Marshal(trust)
	configMap := func(namespace, name, key string, value []byte) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: managed.Meta(namespace, name), Data: map[string]string{key: string(value)}}
	}
	forAgents := configMap(metav1.NamespaceSystem, cluster.SettingsConfigMap, cluster.SettingsKey, settingsJSON)
	forAgents.Data[cluster.TrustKey] = string(trustJSON)
	return []managed.Object{
		configMap(metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo, bootstrapapi.KubeConfigKey, clusterInfo),
		configMap(metav1.NamespaceSystem, kubeadmConfigMap, "ClusterConfiguration", kubeadmYAML),
		configMap(metav1.NamespaceSystem, kubeletConfigMap, "kubelet", kubeletYAML),
		forAgents,
	}, errors.Join(infoErr, kubeadmErr, kubeletErr, settingsErr, trustErr)
}

// KubeletConfig returns what every kubelet of the cluster has in common,
// however it joined. It sets little, so that older kubelets can read it.
func KubeletConfig(settings cluster.Settings) *kubeletv1beta1.KubeletConfiguration {
	return &kubeletv1beta1.KubeletConfiguration{
		TypeMeta:           metav1.TypeMeta{APIVersion: kubeletv1beta1.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		ClusterDNS:         []string{settings.DNSServiceIP().String()},
		ClusterDomain:      settings.Domain,
		RotateCertificates: true,
		ServerTLSBootstrap: true,
		FailCgroupV1:       new(false),
		Authentication: kubeletv1beta1.KubeletAuthentication{
			Anonymous: kubeletv1beta1.KubeletAnonymousAuthentication{Enabled: new(false)},
			Webhook:   kubeletv1beta1.KubeletWebhookAuthentication{Enabled: new(true)},
		},
		Authorization: kubeletv1beta1.KubeletAuthorization{Mode: kubeletv1beta1.KubeletAuthorizationModeWebhook},
	}
}
