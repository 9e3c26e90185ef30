//go:build lab

package chart

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// Later releases need a newer Go than go.mod asks for, even to be downloaded.
const gatewayAPI = "sigs.k8s.io/gateway-api@v1.6.3"

// TestAServerAcceptsEveryObjectUnderAnyName dry-runs the chart's objects on a real server, with awkward release names.
func TestAServerAcceptsEveryObjectUnderAnyName(t *testing.T) {
	c := rig.Start(t)
	c.Server.Install(filepath.Join(gatewayCRDs(t), "gateway.networking.k8s.io_tlsroutes.yaml"), "/tmp/crd.yaml")
	c.Kubectl("create", "-f", "/tmp/crd.yaml")
	// Discovery, which kubectl needs, lags behind the condition Established.
	c.Eventually("TLSRoutes to be served", func() error { return rig.Printed(c.TryKubectl("get", "tlsroutes.gateway.networking.k8s.io")) })

	// Unquoted, YAML would read all but the first as booleans, numbers or null.
	for _, r := range []release{acme(everything), {"123", "true", everything}, {"1e3", "null", everything}, {"no", "y", everything}} {
		objects := r.render(t)
		// The Prometheus Operator's CRDs aren't here.
		checkMonitoringNames(t, r, objects)
		delete(objects, "ServiceMonitor/"+r.name)
		delete(objects, "PrometheusRule/"+r.name)
		var documents []string
		for _, document := range objects {
			documents = append(documents, document)
		}
		c.Server.WriteFile("/tmp/chart.yaml", []byte(strings.Join(documents, "\n---\n")), 0o600)
		c.Kubectl("create", "namespace", r.namespace)
		created := c.Kubectl("--namespace", r.namespace, "create", "--dry-run=server", "--validate=strict", "-f", "/tmp/chart.yaml")
		for _, kind := range []string{
			"statefulset.apps", "ingress.networking.k8s.io", "networkpolicy.networking.k8s.io",
			"poddisruptionbudget.policy", "tlsroute.gateway.networking.k8s.io",
		} {
			c.Must(rig.Contains(created, kind+"/"+r.name+" created"))
		}
	}
}

func checkMonitoringNames(t *testing.T, r release, objects manifest) {
	t.Helper()
	got := decode[serviceMonitor](t, objects, "ServiceMonitor/"+r.name).Spec.Selector.MatchLabels
	if got["app.kubernetes.io/instance"] != r.name {
		t.Errorf("the ServiceMonitor of %s selects %v", r.name, got)
	}
	for _, rule := range decode[prometheusRule](t, objects, "PrometheusRule/"+r.name).Spec.Groups[0].Rules {
		if rule.Labels["namespace"] != r.namespace || rule.Labels["tenant"] != r.name {
			t.Errorf("%s of %s/%s has the labels %v", rule.Alert, r.namespace, r.name, rule.Labels)
		}
	}
}

// gatewayCRDs returns a folder in the module cache.
func gatewayCRDs(t *testing.T) string {
	module, err := upstream.Download(gatewayAPI)
	must(t, err)
	return filepath.Join(module.Dir, "config/crd/standard")
}
