package kubeadmimport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
)

// readConfiguration returns the ClusterConfiguration in the snapshot. If that has no endpoint with a port, the endpoint
// is taken from cluster-info.
func readConfiguration(ctx context.Context, stored *store) (c kubeadm.ClusterConfiguration, err error) {
	data, err := stored.configMap(ctx, metav1.NamespaceSystem, kubeadm.ClusterConfigMap)
	if errors.Is(err, errNoConfigMap) {
		return c, fmt.Errorf("%w\nOnly a cluster that kubeadm set up can be imported", err)
	} else if err != nil {
		return c, err
	}
	c, err = parseConfiguration(data[kubeadm.ClusterKey])
	if err != nil {
		return c, err
	}
	if _, port, _ := net.SplitHostPort(c.ControlPlaneEndpoint); port == "" {
		c.ControlPlaneEndpoint, err = advertisedAddress(ctx, stored)
	}
	return c, err
}

// parseConfiguration parses a ClusterConfiguration, and checks that Nacelle can take over from its Kubernetes version.
// It fills in the version and the network settings that were in effect, from the components' flags or from kubeadm's defaults.
func parseConfiguration(text string) (c kubeadm.ClusterConfiguration, err error) {
	// The format of a much older kubeadm may fail to parse. Its version is then the more useful error, so check that first.
	parseErr := yaml.Unmarshal([]byte(text), &c)
	if c.KubernetesVersion != "" {
		c.KubernetesVersion, err = servedVersion(c)
		if err != nil {
			return c, err
		}
	}
	if parseErr != nil {
		return c, fmt.Errorf("reading kube-system/kubeadm-config: %w", parseErr)
	}
	if c.KubernetesVersion == "" {
		return c, errNoVersion
	}
	networking := &c.Networking
	networking.DNSDomain = cmp.Or(networking.DNSDomain, "cluster.local")
	networking.ServiceSubnet = cmp.Or(c.APIServer.ExtraArgs.Last(serviceRangeFlag), networking.ServiceSubnet, "10.96.0.0/12")
	networking.PodSubnet = cmp.Or(c.ControllerManager.ExtraArgs.Last(podRangeFlag), networking.PodSubnet)
	return c, nil
}

// advertisedAddress returns the URL in cluster-info, which is the one that workers dial. If kubeadm was given no host
// or no port, it filled in those of the first control plane node there.
func advertisedAddress(ctx context.Context, stored *store) (string, error) {
	data, err := stored.configMap(ctx, metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo)
	if err != nil {
		return "", err
	}
	if info, err := clientcmd.Load([]byte(data[bootstrapapi.KubeConfigKey])); err == nil {
		for _, only := range info.Clusters {
			return only.Server, nil
		}
	}
	return "", errors.New("neither kube-system/kubeadm-config nor kube-public/cluster-info names the API's address")
}
