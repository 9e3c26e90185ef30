package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

const widgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          size: {type: integer, maximum: 10, description: How large the widget is.}
`

// TestKubectl checks that stock kubectl and `nacelle kubectl` work with the server.
func TestKubectl(t *testing.T) {
	t.Parallel()
	s := localserver.Start(t)
	configMap := func(name, value string) string {
		return s.WriteFile(t, name+".yaml",
			fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}", name, value))
	}
	t.Run("apply", func(t *testing.T) {
		wantText(t, s.Kubectl(t, "apply", "-f", configMap("client", "one")).OK(t), "created")
		wantText(t, s.Kubectl(t, "apply", "-f", configMap("client", "two")).OK(t), "configured")
		wantText(t, s.Kubectl(t, "get", "configmap/client", "-o", "jsonpath={.data.key}").OK(t), "two")
	})
	t.Run("server-side apply", func(t *testing.T) {
		s.Kubectl(t, "apply", "--server-side", "--field-manager=first", "-f", configMap("server", "one")).OK(t)
		wantText(t, s.Kubectl(t, "apply", "--server-side", "--field-manager=second", "-f", configMap("server", "two")).Stderr,
			`conflict with "first"`)
	})
	t.Run("explain", func(t *testing.T) {
		wantText(t, s.Kubectl(t, "explain", "deployment.spec.replicas").OK(t), "This is a pointer to distinguish")
	})
	t.Run("a CRD", func(t *testing.T) {
		widget := func(size int) string {
			return s.WriteFile(t, "widget.yaml",
				fmt.Sprintf("{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}, size: %d}", size))
		}
		s.Kubectl(t, "apply", "-f", s.WriteFile(t, "crd.yaml", widgetDefinition)).OK(t)
		eventually(t, "the CRD to be served and explained", func() error {
			applied, explained := s.Kubectl(t, "apply", "-f", widget(3)), s.Kubectl(t, "explain", "widget.size")
			return unless(applied.ExitCode == 0 && strings.Contains(explained.Stdout, "How large"),
				"%s%s", applied.Stderr, explained.Stderr)
		})
		wantText(t, s.Kubectl(t, "apply", "-f", widget(11)).Stderr, "less than or equal to 10")
	})
	t.Run("built in", func(t *testing.T) {
		s.Env = []string{"NACELLE_DATA_DIR=" + s.DataDir}
		wantText(t, s.Run(t, "kubectl", "get", "namespaces").OK(t), "kube-system")
		embedded := upstream.Kubernetes(t).Version
		wantText(t, s.Run(t, "kubectl", "version").OK(t), "Client Version: "+embedded, "Server Version: "+embedded)
		wantRefusal(t, s.Run(t, "kubectl", "get", "pod", "absent"), `pods "absent" not found`)
	})
	t.Run("built in, the user's own kubeconfig wins", func(t *testing.T) {
		alice := s.WriteFile(t, "alice", s.Nacelle(t, "kubeconfig", "--user", "alice").OK(t))
		s.Env = []string{"NACELLE_DATA_DIR=" + s.DataDir, "KUBECONFIG=" + alice}
		wantText(t, s.Run(t, "kubectl", "auth", "whoami").OK(t), "alice")
	})
}
