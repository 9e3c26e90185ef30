//go:build lab

package chart

import (
	"fmt"
	"slices"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
)

func TestTemplateReadsEndpointsAsPeopleTypeThem(t *testing.T) {
	const (
		clusterIP = "service: {type: ClusterIP}"
		nodePort  = "service: {type: NodePort}"
		balancer  = "service: {type: LoadBalancer, port: 8443}"
		ingress   = "ingress: {enabled: true}"
		tlsRoute  = "tlsRoute: {enabled: true, parentRefs: [{name: shared}]}"
	)
	for _, c := range []struct{ exposure, typed, endpoint, nodePortHost string }{
		{clusterIP, "", "", ""},
		{clusterIP, "acme.test", "acme.test:6443", ""},
		{clusterIP, " HTTPS://Acme.Test.:7443// ", "acme.test:7443", ""},
		{clusterIP, "2001:DB8::1", "[2001:db8::1]:6443", ""},
		{nodePort, "", "", ""},
		{nodePort, "https://Acme.Test/", "", "acme.test"},
		{nodePort, "192.0.2.1", "", "192.0.2.1"},
		{nodePort, "[2001:db8::1]", "", "2001:db8::1"},
		{nodePort, "192.0.2.1:443", "192.0.2.1:443", ""},
		{nodePort, "https://[2001:db8::1]:30443/", "[2001:db8::1]:30443", ""},
		{balancer, "", "", ""},
		{balancer, "https://acme.test", "acme.test:8443", ""},
		{balancer, "[2001:db8::1]", "[2001:db8::1]:8443", ""},
		{balancer, "acme.test:443", "acme.test:443", ""},
		{ingress, "https://Acme.Test/", "acme.test:443", ""},
		{ingress, "acme.test:8443", "acme.test:8443", ""},
		{ingress + "\n" + nodePort, "acme.test", "acme.test:443", ""},
		{tlsRoute, "ACME.test.", "acme.test:443", ""},
		{tlsRoute, "https://acme.test:8443/", "acme.test:8443", ""},
	} {
		values := fmt.Sprintf("endpoint: %q\n%s", c.typed, c.exposure)
		objects := acme(values).render(t)
		if got := configOf(t, objects).Endpoint; got != c.endpoint {
			t.Errorf("%s\nthe endpoint is %q, want %q", values, got, c.endpoint)
		}
		args := []string{"sidecar"}
		if c.nodePortHost != "" {
			args = append(args, "--node-port-host="+c.nodePortHost)
		}
		if got := podOf(t, objects).Spec.Containers[1].Args; !slices.Equal(got, args) {
			t.Errorf("%s\nthe sidecar's arguments are %q, want %q", values, got, args)
		}
		routed := "acme.test"
		switch c.exposure {
		case ingress:
			routed = decode[networkingv1.Ingress](t, objects, "Ingress/acme").Spec.Rules[0].Host
		case tlsRoute:
			routed = decode[struct{ Spec struct{ Hostnames []string } }](t, objects, "TLSRoute/acme").Spec.Hostnames[0]
		}
		if routed != "acme.test" {
			t.Errorf("%s\nthe route is for %q", values, routed)
		}
	}
}
