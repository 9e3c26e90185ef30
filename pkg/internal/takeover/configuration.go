package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/datadir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

const issuerFlag = "service-account-issuer"

// configuration is the part of kubeadm's ClusterConfiguration that an import reads.
type configuration struct {
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	Networking           struct {
		ServiceSubnet string `json:"serviceSubnet"`
		PodSubnet     string `json:"podSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
	APIServer         component `json:"apiServer"`
	ControllerManager component `json:"controllerManager"`
	Scheduler         component `json:"scheduler"`
}

type component struct {
	CertSANs  []string `json:"certSANs"`
	ExtraArgs []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"extraArgs"`
}

func readConfiguration(ctx context.Context, stored *store) (c configuration, err error) {
	data, err := stored.configMap(ctx, metav1.NamespaceSystem, "kubeadm-config")
	if errors.Is(err, errNoConfigMap) {
		return c, fmt.Errorf("%w\nOnly a cluster that kubeadm set up can be imported", err)
	} else if err != nil {
		return c, err
	}
	// An older kubeadm's form fails to parse, and its version is the thing to say.
	parseErr := yaml.Unmarshal([]byte(data["ClusterConfiguration"]), &c)
	if c.KubernetesVersion == "" {
		return c, errors.New("kube-system/kubeadm-config names no kubernetesVersion\nMend it with `kubeadm init phase upload-config kubeadm`, and save the snapshot again")
	}
	if err := datadir.CheckUpgrade("the snapshot", c.KubernetesVersion, version.Kubernetes); err != nil {
		return c, fmt.Errorf("%w, or upgrade an older cluster with kubeadm first", err)
	}
	if parseErr != nil {
		return c, fmt.Errorf("reading kube-system/kubeadm-config: %w", parseErr)
	}
	c.Networking.DNSDomain = cmp.Or(c.Networking.DNSDomain, "cluster.local")
	if _, _, noPort := net.SplitHostPort(c.ControlPlaneEndpoint); noPort != nil {
		c.ControlPlaneEndpoint, err = advertisedAddress(ctx, stored)
	}
	return c, err
}

// advertisedAddress is what the workers dial. kubeadm fills in the first master's host, or its port, if it was given none.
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

// settings leaves out the masters' own names and addresses: nodes could not have them, and the masters are to become nodes.
func (c configuration) settings(pods cluster.Ranges) (cluster.Settings, error) {
	settings := cluster.Settings{Domain: c.Networking.DNSDomain, Tunnel: true}
	var endpointErr, servicesErr, podsErr error
	settings.Endpoint, endpointErr = cluster.ParseEndpoint(c.ControlPlaneEndpoint)
	settings.Services, servicesErr = parseEach(commaSeparated(c.Networking.ServiceSubnet), cluster.ParseRange)
	settings.Pods, podsErr = parseEach(commaSeparated(c.Networking.PodSubnet), cluster.ParseRange)
	names, namesErr := parseEach(c.APIServer.CertSANs, cluster.ParseSAN)
	err := errors.Join(endpointErr, servicesErr, podsErr, namesErr)
	if err == nil && (len(settings.Services) == 0 || len(validation.IsDNS1123Subdomain(settings.Domain)) > 0) {
		err = errors.New("its serviceSubnet or dnsDomain is not valid")
	}
	switch {
	case err != nil:
		return settings, fmt.Errorf("reading kube-system/kubeadm-config: %w", err)
	case len(settings.Pods) == 0 && len(pods) == 0:
		return settings, errors.New("kube-system/kubeadm-config names no podSubnet\nGive the range that your pod network uses with --pod-cidr")
	case len(pods) > 0 && len(settings.Pods) > 0 && !settings.Pods.Within(pods):
		return settings, fmt.Errorf("--pod-cidr %s doesn't hold the cluster's podSubnet %s\nLeave the flag out", pods, settings.Pods)
	case len(pods) > 0:
		settings.Pods = pods
	}
	return settings.WithAPINames(names...), settings.Validate()
}

func commaSeparated(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func parseEach[T any](texts []string, parse func(string) (T, error)) (values []T, err error) {
	for _, text := range texts {
		value, err := parse(text)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// issuers is empty for kubeadm's default, which is Nacelle's too.
func (c configuration) issuers() (issuers []string) {
	for _, arg := range c.APIServer.ExtraArgs {
		if arg.Name == issuerFlag {
			issuers = append(issuers, arg.Value)
		}
	}
	return issuers
}

// notes names the flags that a backup can't hold. Their values may be secret.
func (c configuration) notes() (notes []string) {
	for _, program := range []struct {
		flag string
		component
	}{{"apiserver-arg", c.APIServer}, {"controller-manager-arg", c.ControllerManager}, {"scheduler-arg", c.Scheduler}} {
		var names []string
		for _, arg := range program.ExtraArgs {
			if !slices.Contains([]string{issuerFlag, "encryption-provider-config"}, arg.Name) {
				names = append(names, arg.Name)
			}
		}
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf("these extraArgs are not carried over; the server takes most as --%s: %q", program.flag, names))
		}
	}
	return notes
}
