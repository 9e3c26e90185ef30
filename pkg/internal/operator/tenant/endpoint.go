package tenant

import (
	"cmp"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

var withPort = regexp.MustCompile(`^(https://)?(\[.*\]|[^:]*):[0-9]+/*$`)

// expose chooses the endpoint by the chart's rules. Unlike the chart it waits for the Service's
// address, and returns none until then, so that learning it never restarts a pod.
func (t *Tenant) expose(request *Request) (cluster.Endpoint, error) {
	values := &request.Spec.Hosted.TenantValues
	service := &values.Service
	passthrough := values.Ingress.Enabled || values.TLSRoute.Enabled
	if given := request.Endpoint; !given.IsZero() {
		if !passthrough {
			serveAt(service, int32(given.Port))
		}
		return given, nil
	}

	port := uint16(cmp.Or(service.Port, cluster.DefaultPort))
	if text := strings.TrimSpace(values.Endpoint); text != "" {
		endpoint, err := cluster.ParseEndpoint(text)
		switch {
		case err != nil:
			return endpoint, problem.New("InvalidEndpoint", "hosted.endpoint: %w", err)
		case withPort.MatchString(strings.ToLower(text)):
			if !passthrough && service.Type == corev1.ServiceTypeNodePort {
				serveAt(service, int32(endpoint.Port))
			}
		case passthrough:
			endpoint.Port = 443
		case service.Type != corev1.ServiceTypeNodePort:
			endpoint.Port = port
		default:
			if endpoint.Port = cmp.Or(uint16(service.NodePort), t.nodePort()); endpoint.Port == 0 {
				return cluster.Endpoint{}, nil
			}
		}
		return endpoint, nil
	}
	switch {
	case passthrough:
		return cluster.Endpoint{}, problem.New("InvalidEndpoint", "an Ingress or a TLSRoute routes by server name; set hosted.endpoint to a DNS name")
	case service.Type == corev1.ServiceTypeLoadBalancer:
		return t.balancer(port), nil
	case request.Spec.Hosting != nil || service.Type == corev1.ServiceTypeNodePort:
		return cluster.Endpoint{}, problem.New("InvalidEndpoint", "set hosted.endpoint to the address at which the API is reached, or use a LoadBalancer")
	}
	return cluster.Endpoint{Host: t.ServiceName().Host, Port: port}, nil
}

// serveAt has the Service listen where a given endpoint says, unless the spec knows better.
func serveAt(service *api.Service, port int32) {
	if service.Type == corev1.ServiceTypeLoadBalancer {
		service.Port = cmp.Or(service.Port, port)
	} else if service.Type == corev1.ServiceTypeNodePort && port >= 30000 && port <= 32767 {
		service.NodePort = cmp.Or(service.NodePort, port)
	}
}

func (t *Tenant) nodePort() uint16 {
	if t.service == nil || len(t.service.Spec.Ports) == 0 {
		return 0
	}
	return uint16(t.service.Spec.Ports[0].NodePort)
}

func (t *Tenant) balancer(port uint16) cluster.Endpoint {
	if t.service != nil {
		for _, ingress := range t.service.Status.LoadBalancer.Ingress {
			if host, err := cluster.ParseHost(cmp.Or(ingress.Hostname, ingress.IP)); err == nil {
				return cluster.Endpoint{Host: host, Port: port}
			}
		}
	}
	return cluster.Endpoint{}
}

// Endpoint is the one that the pods have. The tenant must exist.
func (t *Tenant) Endpoint() cluster.Endpoint { return t.last.Endpoint }

// ServiceName is the API's address for pods of the hosting cluster.
func (t *Tenant) ServiceName() cluster.Endpoint {
	endpoint := cluster.Endpoint{Host: t.release.Name + "." + t.release.Namespace + ".svc", Port: cluster.DefaultPort}
	if t.service != nil && len(t.service.Spec.Ports) > 0 {
		endpoint.Port = uint16(t.service.Spec.Ports[0].Port)
	}
	return endpoint
}

// ServiceIP is the same without DNS, or zero.
func (t *Tenant) ServiceIP() cluster.Endpoint {
	if t.service == nil {
		return cluster.Endpoint{}
	}
	return cluster.Endpoint{Host: t.service.Spec.ClusterIP, Port: t.ServiceName().Port}
}
