//go:build lab

package chart

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// umbrella is a chart that depends on both of ours. It also defines a template under a name that any chart might use.
var umbrella = map[string]string{
	"Chart.yaml": `
apiVersion: v2
name: platform
version: 1.0.0
dependencies:
  - {name: nacelle, version: "*", condition: tenant.enabled, alias: tenant}
  - {name: nacelle-operator, version: "*", condition: nacelle-operator.enabled}`,
	"templates/_helpers.tpl": `{{ define "operator.labels" }}{owner: platform}{{ end }}`,
}

func TestTemplateWorksAsADependency(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "charts/nacelle"), os.DirFS(rig.RepoPath(t, chartDir))))
	must(t, os.CopyFS(filepath.Join(dir, "charts/nacelle-operator"), os.DirFS(rig.RepoPath(t, chartDir+"-operator"))))
	must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o755))
	for name, text := range umbrella {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	render := func(enabled bool) manifest {
		values := fmt.Sprintf("--set=tenant.enabled=%[1]t,nacelle-operator.enabled=%[1]t,global.region=east", enabled)
		text, err := toolcache.Output(exec.Command(rig.RepoPath(t, ".tools/bin/helm"), "template", "acme", dir, values))
		must(t, err)
		return parseManifest(t, text)
	}
	want.Equal(t, len(render(false)), 0)
	objects := render(true)
	want.Equal(t, podOf(t, objects), podOf(t, release{"default", "acme", ""}.render(t)))
	want.Equal(t, decode[appsv1.Deployment](t, objects, "Deployment/nacelle-operator").Labels,
		map[string]string{"app.kubernetes.io/name": "nacelle-operator"})
}

// OpenShift makes a Route of an Ingress, and refuses a passthrough Route that has a path.
func TestTemplateGivesOpenShiftAnIngressWithoutAPath(t *testing.T) {
	const termination = "route.openshift.io/termination"
	for values, expected := range map[string][3]string{
		"className: openshift-default":                    {"passthrough", "", "ImplementationSpecific"},
		"annotations: {" + termination + ": passthrough}": {"passthrough", "", "ImplementationSpecific"},
		"className: nginx":                                {"", "/", "Prefix"},
	} {
		objects := acme("{endpoint: acme.test, ingress: {enabled: true, " + values + "}}").render(t)
		ingress := decode[networkingv1.Ingress](t, objects, "Ingress/acme")
		path := ingress.Spec.Rules[0].HTTP.Paths[0]
		want.Equal(t, [3]string{ingress.Annotations[termination], path.Path, string(*path.PathType)}, expected)
	}
}

// The load balancer of k3s opens a Service's port on every node, where k3s's API uses 6443 and its Ingress controller
// 80 and 443. So the manual's examples must use other ports.
func TestQuickStartsLeaveThePortsOfK3sAlone(t *testing.T) {
	pages, err := filepath.Glob(rig.RepoPath(t, "docs/*/*.md"))
	must(t, err)
	example := regexp.MustCompile(`.*(--set .*service\.type=LoadBalancer|service: \{type: LoadBalancer).*`)
	port := regexp.MustCompile(`port(=|: )([0-9]+)`)
	examples := 0
	for _, page := range append(pages, rig.RepoPath(t, "README.md")) {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, line := range example.FindAllString(string(text), -1) {
			examples++
			if strings.HasSuffix(line, "# on the port of the Cluster's endpoint") { // a fixed one could contradict that
				continue
			}
			if given := port.FindStringSubmatch(line); given == nil || given[2] == "6443" || given[2] == "443" || given[2] == "80" {
				t.Errorf("%s has a LoadBalancer on a port that k3s uses: %s", filepath.Base(page), line)
			}
		}
	}
	want.Equal(t, examples >= 3, true)
}

// TestTemplateWarnsOfPort6443OnK3s checks the warning in the chart's notes. `helm template` prints no notes,
// so a copy of the chart puts them into a ConfigMap.
func TestTemplateWarnsOfPort6443OnK3s(t *testing.T) {
	const notes = `{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, ` +
		`data: {text: {{ include "nacelle/templates/NOTES.txt" . | toJson }}}}`
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(rig.RepoPath(t, chartDir))))
	must(t, os.WriteFile(filepath.Join(dir, "templates/notes.yaml"), []byte(notes), 0o644))
	for args, warns := range map[string]bool{
		"--kube-version=v1.33.1+k3s1 --set=service.type=LoadBalancer":                   true,
		"--kube-version=v1.33.1+k3s1 --set=service.type=LoadBalancer,service.port=7443": false,
		"--kube-version=v1.33.1+k3s1 --set=service.type=ClusterIP":                      false,
		"--kube-version=v1.33.1 --set=service.type=LoadBalancer":                        false,
	} {
		text, err := toolcache.Output(exec.Command(rig.RepoPath(t, ".tools/bin/helm"), strings.Fields("template acme "+dir+" "+args)...))
		must(t, err)
		printed := decode[corev1.ConfigMap](t, parseManifest(t, text), "ConfigMap/notes").Data["text"]
		if strings.Contains(printed, "would take the traffic for this cluster's own API") != warns {
			t.Errorf("with %s, want a warning: %t; the notes are:\n%s", args, warns, printed)
		}
	}
}

func TestTemplateLeavesOutNewSettingsUntilTheyAreSet(t *testing.T) {
	plain := acme("").render(t)
	for key, document := range plain {
		if strings.Contains(document, "serviceAccountKeyType") || strings.Contains(document, "nacelle.io/service-account") {
			t.Errorf("an older image would refuse %s, or its pods would restart:\n%s", key, document)
		}
	}
	// `helm upgrade --reuse-values` lacks the defaults of newer values.
	want.Equal(t, acme("{serviceAccount: null, cluster: {serviceAccountKeyType: null}}").render(t), plain)

	rsa := acme("cluster: {serviceAccountKeyType: rsa}").render(t)
	must(t, rig.Contains(decode[appsv1.StatefulSet](t, rsa, "StatefulSet/acme").Annotations["nacelle.io/rotate"],
		`"serviceAccountKeyType":"rsa"`))
	acme("cluster: {serviceAccountKeyType: dsa}").wantRefusal(t, "serviceAccountKeyType")

	role := acme("serviceAccount: {annotations: {eks.amazonaws.com/role-arn: backups}}").render(t)
	want.Equal(t, decode[corev1.ServiceAccount](t, role, "ServiceAccount/acme").Annotations["eks.amazonaws.com/role-arn"], "backups")
	want.Equal(t, len(podOf(t, role).Annotations), len(podOf(t, plain).Annotations)+1)
}
