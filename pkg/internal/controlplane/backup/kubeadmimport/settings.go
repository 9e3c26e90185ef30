package kubeadmimport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/kubeadm"
)

// conversion holds the Nacelle settings that correspond to kubeadm's configuration.
type conversion struct {
	settings cluster.Settings
	imported identity.Imported
	versions cluster.Versions
	// warnings tell the user about each setting that was adjusted or left out.
	warnings []string
}

func (c *conversion) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// convert turns a ClusterConfiguration into Nacelle's settings. It accepts every configuration that kubeadm accepts,
// even one that Nacelle would refuse for a new cluster. pods is the user's --pod-cidr, and may be empty.
func convert(from kubeadm.ClusterConfiguration, nodes []corev1.Node, pods cluster.Ranges) (conversion, error) {
	c := conversion{settings: cluster.Settings{Domain: from.Networking.DNSDomain, Tunnel: true}}
	if len(validation.IsDNS1123Subdomain(c.settings.Domain)) > 0 {
		return c, fmt.Errorf("reading kube-system/kubeadm-config: dnsDomain %q is not a DNS name", c.settings.Domain)
	}
	if err := c.chooseVersion(from.KubernetesVersion, nodes); err != nil {
		return c, err
	}
	if err := c.convertRanges(from, pods); err != nil {
		return c, err
	}
	c.convertEndpoint(from.ControlPlaneEndpoint)
	c.settings = c.settings.WithAPINames(c.usableSANs(from.APIServer.CertSANs, nodes)...)
	c.checkNodes(nodes)
	c.convertFlags(from)
	return c, nil
}

func (c *conversion) convertRanges(from kubeadm.ClusterConfiguration, given cluster.Ranges) error {
	services, servicesErr := c.parseRanges("serviceSubnet", from.Networking.ServiceSubnet)
	pods, podsErr := c.parseRanges("podSubnet", from.Networking.PodSubnet)
	if err := errors.Join(servicesErr, podsErr); err != nil {
		return err
	}
	network := cluster.Network{Services: services, Pods: pods}
	switch {
	case len(given) > 0 && len(pods) > 0 && !pods.Within(given):
		return fmt.Errorf("--pod-cidr %s doesn't hold the cluster's podSubnet %s\nLeave the flag out", given, pods)
	case len(given) > 0:
		network.Pods = given
	case len(pods) == 0:
		network = network.WithDefaults()
		c.warn("the cluster has no podSubnet, so %s is recorded, though nodes get no ranges from it; "+
			"to record the range that your pod network uses, import with --pod-cidr", network.Pods)
	}
	if err := network.Validate(); err != nil {
		return fmt.Errorf("reading kube-system/kubeadm-config: %w", err)
	}
	if forwarder := network.Forwarder().Addr(); network.Services.Contains(forwarder) || network.Pods.Contains(forwarder) {
		c.warn("the cluster's ranges hold %s, where each node will forward the API; "+
			"keep pods and Services from getting that address", forwarder)
	} else if network.ValidateNew() != nil {
		c.warn("serviceSubnet %s and podSubnet %s are kept, though a new cluster could not have them", network.Services, network.Pods)
	}
	c.settings.Network = network
	return nil
}

// parseRanges reads CIDRs as Kubernetes does, which ignores host bits and leading zeros.
func (c *conversion) parseRanges(field, list string) (ranges cluster.Ranges, err error) {
	for _, text := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		_, network, err := netutils.ParseCIDRSloppy(text)
		if err != nil {
			return nil, fmt.Errorf("reading kube-system/kubeadm-config: %s %q is not a CIDR", field, text)
		}
		prefix, err := cluster.ParseRange(network.String())
		if err != nil {
			return nil, fmt.Errorf("reading kube-system/kubeadm-config: %s: %w", field, err)
		}
		if prefix.String() != text {
			c.warn("%s %s is recorded as %s, which is how Kubernetes read it", field, text, prefix)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}

// canonicalHost returns a DNS name in lower case, or an IP address in its standard form. kubeadm allows leading zeros
// in addresses.
func canonicalHost(host string) string {
	if ip := netutils.ParseIPSloppy(host); ip != nil {
		return ip.String()
	}
	return strings.ToLower(host)
}

func (c *conversion) convertEndpoint(text string) {
	if host, port, err := net.SplitHostPort(strings.TrimPrefix(text, "https://")); err == nil {
		text = net.JoinHostPort(canonicalHost(host), port)
	}
	endpoint, err := cluster.ParseEndpoint(text)
	c.settings.Endpoint = endpoint
	if err != nil {
		c.warn("the API's address is left out, so give the server an --endpoint: %v", err)
	}
}

// usableSANs returns the certSANs that the API's certificate can keep. It drops those that match a node's name or
// address: no node can get a certificate for a name of the API, and the former control plane nodes will become workers.
func (c *conversion) usableSANs(sans []string, nodes []corev1.Node) (usable []string) {
	var ofNodes, undialable []string
	for _, san := range sans {
		name, err := cluster.ParseSAN(canonicalHost(san))
		switch {
		case err != nil:
			undialable = append(undialable, san)
		case slices.ContainsFunc(nodes, func(node corev1.Node) bool { return covers(name, node) }):
			ofNodes = append(ofNodes, san)
		default:
			usable = append(usable, name)
		}
	}
	if len(ofNodes) > 0 {
		c.warn("these certSANs cover a node, and are left out: %q", ofNodes)
	}
	if len(undialable) > 0 {
		c.warn("these certSANs name no host, and are left out: %q", undialable)
	}
	return usable
}

// covers reports whether a SAN, which may be a wildcard, matches the node's name or one of its addresses.
func covers(san string, node corev1.Node) bool {
	matches := func(name string) bool {
		name = canonicalHost(name)
		_, parent, _ := strings.Cut(name, ".")
		return san == name || san == "*."+parent
	}
	return matches(node.Name) ||
		slices.ContainsFunc(node.Status.Addresses, func(own corev1.NodeAddress) bool { return matches(own.Address) })
}

// checkNodes warns about nodes that can't get a serving certificate. If a node has an address in the pods' range, it
// changes the settings to allow that.
func (c *conversion) checkNodes(nodes []corev1.Node) {
	var otherName, inServices, inPods []string
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			ip, notAnIP := netip.ParseAddr(address.Address)
			switch {
			case notAnIP != nil && !strings.EqualFold(address.Address, node.Name):
				otherName = append(otherName, node.Name)
			case c.settings.Services.Contains(ip):
				inServices = append(inServices, node.Name)
			case c.settings.Pods.Contains(ip):
				inPods = append(inPods, node.Name)
			}
		}
	}
	const consequence = "so they get no serving certificate, and logs and exec fail there: %q"
	if len(otherName) > 0 {
		c.warn("these nodes have a DNS name other than their own, "+consequence, slices.Compact(otherName))
	}
	if len(inServices) > 0 {
		c.warn("these nodes have an address in serviceSubnet, "+consequence, slices.Compact(inServices))
	}
	if len(inPods) > 0 {
		c.imported.NodesInPodRange, c.settings.NodesInPodRange = true, true
		c.warn("these nodes have an address in the pods' range, so any node can get a serving certificate for an address in it: %q",
			slices.Compact(inPods))
	}
}
