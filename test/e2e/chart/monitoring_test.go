//go:build lab

package chart

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type serviceMonitor struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Selector  metav1.LabelSelector
		Endpoints []struct {
			Port        string
			HonorLabels bool
			Relabelings []struct{ TargetLabel, Replacement string }
		}
	}
}

type prometheusRule struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Labels      map[string]string
			}
		}
	}
}

type dashboard struct {
	file       string
	UID, Title string
	Panels     []struct {
		Title   string
		Targets []struct{ Expr string }
	}
}

func dashboardOf(t *testing.T, objects manifest, name string) dashboard {
	t.Helper()
	configMap := decode[corev1.ConfigMap](t, objects, "ConfigMap/"+name+"-dashboard")
	if configMap.Labels["grafana_dashboard"] != "1" || len(configMap.Data) != 1 {
		t.Fatalf("Grafana wouldn't find one dashboard in %v", configMap)
	}
	board := dashboard{file: slices.Collect(maps.Keys(configMap.Data))[0]}
	must(t, json.Unmarshal([]byte(configMap.Data[board.file]), &board))
	if len(board.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	return board
}

// queriesOf returns the PromQL queries of the alerts and of the dashboard.
func queriesOf(t *testing.T, objects manifest, name string) (queries []string) {
	t.Helper()
	for _, rule := range decode[prometheusRule](t, objects, "PrometheusRule/"+name).Spec.Groups[0].Rules {
		queries = append(queries, rule.Expr)
	}
	for _, panel := range dashboardOf(t, objects, name).Panels {
		queries = append(queries, panel.Targets[0].Expr)
	}
	return queries
}

func TestTemplateScrapesEachReplicaOnce(t *testing.T) {
	objects := acme(everything).render(t)
	monitor := decode[serviceMonitor](t, objects, "ServiceMonitor/acme")
	var scraped []string
	for _, name := range []string{"acme", "acme-peers"} {
		service := decode[corev1.Service](t, objects, "Service/"+name)
		selected := labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(service.Labels))
		for _, endpoint := range monitor.Spec.Endpoints {
			if selected && slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
				return port.Name == endpoint.Port && port.Port == 8080
			}) {
				scraped = append(scraped, name)
			}
		}
	}
	if !slices.Equal(scraped, []string{"acme-peers"}) {
		t.Errorf("the scraped Services are %v", scraped)
	}
	for _, object := range []metav1.ObjectMeta{monitor.Metadata, decode[prometheusRule](t, objects, "PrometheusRule/acme").Metadata} {
		if object.Labels["release"] != "prometheus" {
			t.Errorf("monitoring.labels are missing from %v", object.Labels)
		}
	}
}

// TestTemplateTellsTenantsApartInMonitoring checks that no two tenants share a job name or a dashboard.
func TestTemplateTellsTenantsApartInMonitoring(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range []release{{"a-b", "c", everything}, {"a", "b-c", everything}, {"a", "c", everything}} {
		objects := r.render(t)
		job := decode[serviceMonitor](t, objects, "ServiceMonitor/"+r.name).Spec.Endpoints[0].Relabelings[0]
		if job.TargetLabel != "job" {
			t.Errorf("the ServiceMonitor sets %q", job.TargetLabel)
		}
		board := dashboardOf(t, objects, r.name)
		for _, identifier := range []string{job.Replacement, board.file, board.UID, board.Title} {
			if seen[identifier] {
				t.Errorf("two tenants share %q", identifier)
			}
			seen[identifier] = true
		}
		for _, query := range queriesOf(t, objects, r.name) {
			if scoped := strings.Count(query, `{job="`+job.Replacement+`"`); scoped == 0 || scoped != strings.Count(query, "{") {
				t.Errorf("this reads more than the job %s: %s", job.Replacement, query)
			}
		}
	}
}
