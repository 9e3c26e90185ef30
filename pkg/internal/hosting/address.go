package hosting

import (
	"cmp"
	"os"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
)

// Addresses are the ways to the tenant's API that its Service offers.
type Addresses struct {
	InCluster cluster.Endpoint
	// Outside is zero while the Service has no address beyond the hosting cluster.
	Outside cluster.Endpoint
	Names   []string
}

// Addresses reads the Service. A NodePort is reached at nodeHost, if the user named one.
func (t *Tenant) Addresses(nodeHost string) Addresses {
	return addressesOf(t.Name, t.Namespace, t.service.Load(), nodeHost)
}

func addressesOf(name, namespace string, service *corev1.Service, nodeHost string) Addresses {
	host := name + "." + namespace + ".svc"
	addresses := Addresses{
		InCluster: cluster.Endpoint{Host: host, Port: cluster.DefaultPort},
		Names:     []string{name, name + "." + namespace, host, host + "." + hostingDomain()},
	}
	if service == nil || len(service.Spec.Ports) == 0 {
		return addresses
	}
	port := service.Spec.Ports[0]
	addresses.InCluster.Port = uint16(port.Port)
	for _, ip := range service.Spec.ClusterIPs {
		if ip, err := cluster.ParseHost(ip); err == nil && service.Spec.ClusterIP != corev1.ClusterIPNone {
			addresses.Names = append(addresses.Names, ip)
		}
	}
	if service.Spec.Type == corev1.ServiceTypeNodePort && nodeHost != "" {
		addresses.Outside = cluster.Endpoint{Host: nodeHost, Port: uint16(port.NodePort)}
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		// A balancer that has a name may change its addresses.
		if host, err := cluster.ParseHost(cmp.Or(ingress.Hostname, ingress.IP)); err == nil {
			addresses.Names = append(addresses.Names, host)
			addresses.Outside = cmp.Or(addresses.Outside, cluster.Endpoint{Host: host, Port: uint16(port.Port)})
		}
	}
	return addresses
}

// hostingDomain reads the hosting cluster's DNS domain from the pod's search path.
var hostingDomain = sync.OnceValue(func() string {
	resolvConf, _ := os.ReadFile("/etc/resolv.conf")
	for word := range strings.FieldsSeq(string(resolvConf)) {
		if domain, found := strings.CutPrefix(word, "svc."); found {
			return strings.TrimSuffix(domain, ".")
		}
	}
	return "cluster.local"
})
