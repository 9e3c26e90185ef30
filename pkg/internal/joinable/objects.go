// Package joinable finds out whether kubeadm can join workers to a cluster that isn't ours, and what it takes.
package joinable

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
)

// The names are kubeadm's, so that a cluster that it made lacks none.
const (
	kubeadmConfig    = "kubeadm-config"
	kubeletConfig    = "kubelet-config"
	bootstrapBinding = "kubeadm:kubelet-bootstrap"
	approvalBinding  = "kubeadm:node-autoapprove-bootstrap"
)

// Cluster is what a joining worker is told.
type Cluster struct {
	Endpoint    cluster.Endpoint
	CA, Version string
	Domain      string
	// Services is used if the cluster is too old to tell its ranges.
	Services []string
}

// clusterConfiguration is the part of kubeadm's type that a worker's join reads.
type clusterConfiguration struct {
	metav1.TypeMeta      `json:",inline"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	Networking           struct {
		ServiceSubnet string `json:"serviceSubnet,omitempty"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
}

// Objects returns what `kubeadm join` needs. For a Nacelle cluster that is nothing: it has
// its own, and kubeadm's approval bindings would let any token become any node.
func Objects(ctx context.Context, client kubernetes.Interface, c Cluster) ([]managed.Object, error) {
	_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, cluster.SettingsConfigMap, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return nil, err
	}
	if ranges, err := client.NetworkingV1().ServiceCIDRs().Get(ctx, "kubernetes", metav1.GetOptions{}); err == nil {
		c.Services = ranges.Spec.CIDRs
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	dns, err := c.dnsAddresses(ctx, client)
	if err != nil {
		return nil, err
	}
	configMaps, err := c.configMaps(dns)
	return append(configMaps, rights()...), err
}

func (c Cluster) dnsAddresses(ctx context.Context, client kubernetes.Interface) ([]string, error) {
	service, err := client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	switch {
	case err == nil:
		return []string{service.Spec.ClusterIP}, nil
	case !apierrors.IsNotFound(err):
		return nil, err
	case len(c.Services) == 0:
		return nil, errors.New("the cluster has neither a kube-dns Service nor a ServiceCIDR; set the Cluster's clusterNetwork.services")
	}
	services, err := netip.ParsePrefix(c.Services[0])
	if err != nil {
		return nil, err
	}
	return []string{cluster.Network{Services: cluster.Ranges{services}}.DNSServiceIP().String()}, nil
}

func (c Cluster) configMaps(dns []string) ([]managed.Object, error) {
	kubeadm := clusterConfiguration{
		TypeMeta:          metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "ClusterConfiguration"},
		KubernetesVersion: c.Version, ControlPlaneEndpoint: c.Endpoint.String(),
	}
	if version, err := utilversion.ParseGeneric(c.Version); err == nil && version.Minor() < 31 {
		kubeadm.APIVersion = "kubeadm.k8s.io/v1beta3"
	}
	kubeadm.Networking.ServiceSubnet, kubeadm.Networking.DNSDomain = strings.Join(c.Services, ","), c.Domain

	kubeadmYAML, kubeadmErr := yaml.Marshal(kubeadm)
	kubeletYAML, kubeletErr := yaml.Marshal(kubeletv1beta1.KubeletConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: kubeletv1beta1.SchemeGroupVersion.String(), Kind: "KubeletConfiguration"},
		ClusterDNS: dns, ClusterDomain: c.Domain, RotateCertificates: true,
		Authentication: kubeletv1beta1.KubeletAuthentication{
			X509:      kubeletv1beta1.KubeletX509Authentication{ClientCAFile: "/etc/kubernetes/pki/ca.crt"},
			Anonymous: kubeletv1beta1.KubeletAnonymousAuthentication{Enabled: new(false)},
		},
	})
	info, infoErr := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: c.Endpoint.URL(), CertificateAuthorityData: []byte(c.CA)}},
	})
	configMap := func(namespace, name, key string, value []byte) managed.Object {
		return &corev1.ConfigMap{ObjectMeta: managed.Meta(namespace, name), Data: map[string]string{key: string(value)}}
	}
	return []managed.Object{
		configMap(metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo, bootstrapapi.KubeConfigKey, info),
		configMap(metav1.NamespaceSystem, kubeadmConfig, "ClusterConfiguration", kubeadmYAML),
		configMap(metav1.NamespaceSystem, kubeletConfig, "kubelet", kubeletYAML),
	}, errors.Join(kubeadmErr, kubeletErr, infoErr)
}

func rights() []managed.Object {
	const approval = "system:certificates.k8s.io:certificatesigningrequests:"
	tokens, nodes, get := managed.Group(cluster.BootstrapGroup), managed.Group(cluster.NodeGroup), []string{"get"}
	return slices.Concat(
		managed.GrantConfigMap("kubeadm:bootstrap-signer-clusterinfo", metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo, get, managed.User("system:anonymous")),
		managed.GrantConfigMap("kubeadm:nodes-kubeadm-config", metav1.NamespaceSystem, kubeadmConfig, get, tokens, nodes),
		managed.GrantConfigMap("kubeadm:kubelet-config", metav1.NamespaceSystem, kubeletConfig, get, tokens, nodes),
		managed.Grant("kubeadm:get-nodes", []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: get}}, tokens),
		[]managed.Object{
			managed.Bind(bootstrapBinding, "system:node-bootstrapper", tokens),
			managed.Bind(approvalBinding, approval+"nodeclient", tokens),
			managed.Bind("kubeadm:node-autoapprove-certificate-rotation", approval+"selfnodeclient", nodes),
		},
	)
}
