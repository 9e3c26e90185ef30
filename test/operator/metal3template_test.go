package operator

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"

	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func readFromRepository(t *testing.T, path string) []byte {
	t.Helper()
	root, err := toolcache.RepoRoot()
	want.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(root, path))
	want.NoError(t, err)
	return text
}

// generateCluster fills in a template as `clusterctl generate cluster` does, with the variables that the guide exports and with
// more.
func generateCluster(t *testing.T, flavor, name string, more map[string]string) string {
	t.Helper()
	variables := map[string]string{
		"CLUSTER_NAME": name, "KUBERNETES_VERSION": upstream.Kubernetes(t).Release(),
		"CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "2",
	}
	for line := range strings.Lines(string(readFromRepository(t, "docs/guides/metal3.md"))) {
		if assignments, ok := strings.CutPrefix(strings.TrimSpace(line), "export "); ok {
			for assignment := range strings.FieldsSeq(assignments) {
				variable, value, _ := strings.Cut(assignment, "=")
				variables[variable] = value
			}
		}
	}
	maps.Copy(variables, more)
	template := readFromRepository(t, "deploy/clusterctl/cluster-template-"+flavor+".yaml")
	manifests, err := yamlprocessor.NewSimpleProcessor().Process(template, func(variable string) (string, error) {
		if value, set := variables[variable]; set {
			return value, nil
		}
		return "", fmt.Errorf("%s is not set", variable)
	})
	want.NoError(t, err)
	return string(manifests)
}

// TestMetal3Templates checks that an API server accepts the cluster templates and the guide's host, with no unknown field.
func TestMetal3Templates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	installMetal3(t, w.management)
	source, err := toolcache.Output(exec.Command("go", "list", "-m", "-f={{.Dir}}", "sigs.k8s.io/cluster-api"))
	want.NoError(t, err)
	for _, file := range []string{
		"core/config/crd/bases/cluster.x-k8s.io_clusters.yaml", "core/config/crd/bases/cluster.x-k8s.io_machinedeployments.yaml",
		"bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml",
	} {
		createCRDs(t, w.management, filepath.Join(source, file))
	}
	v := namespace(t, w.management, "fleet")
	get := func(object, path string) string {
		return w.management.Kubectl(t, "get", object, "--namespace=fleet", "--output=jsonpath={"+path+"}").OK(t)
	}

	for _, flavor := range []string{"metal3", "metal3-static-ip"} {
		for value, ranges := range map[string][]string{
			"":                           {"10.244.0.0/16"},
			"192.168.0.0/24":             {"192.168.0.0/24"},
			`"192.168.0.0/24"`:           {"192.168.0.0/24"},
			"fd00::/56":                  {"fd00::/56"},
			"192.168.0.0/24,fd00:1::/56": {"192.168.0.0/24", "fd00:1::/56"},
		} {
			want.NoError(t, v.TryApply(generateCluster(t, flavor, flavor, map[string]string{"POD_CIDR": value})))
			var cluster clusterv1.Cluster
			v.Found(flavor, &cluster)
			want.Equal(t, cluster.Spec.ClusterNetwork.Pods.CIDRBlocks, ranges)
		}
		want.Equal(t, get("metal3machinetemplate/"+flavor+"-workers", ".spec.template.spec.image.diskFormat"), "raw")
	}

	t.Log("The machines of the static flavor get their addresses from its pool.")
	data := "metal3datatemplate/" + get("metal3machinetemplate/metal3-static-ip-workers", ".spec.template.spec.dataTemplate.name")
	pool := "ippool/" + get(data, ".spec.networkData.networks.ipv4[0].ipAddressFromIPPool")
	want.Equal(t, get(pool, ".spec.pools"), `[{"end":"192.0.2.99","start":"192.0.2.50"}]`)

	guide := strings.ReplaceAll(string(readFromRepository(t, "docs/guides/metal3.md")), "\n   ", "\n") // the steps are indented
	host := regexp.MustCompile("(?s)```yaml\n(apiVersion: v1\nkind: Secret.*?kind: BareMetalHost.*?)```").FindStringSubmatch(guide)
	if host == nil {
		t.Fatal("the guide has no manifest of a Secret and a BareMetalHost")
	}
	want.NoError(t, v.TryApply(host[1]))
}
