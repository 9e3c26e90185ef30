package fulltenant

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// definitionLabel marks the CRDs that Empty deletes.
const definitionLabel = "nacelle.test/full-tenant"

// realDefinitions lists the files that are taken from other modules. A module without a version has go.mod's.
var realDefinitions = []struct {
	module, prefix string
	plurals        []string
}{
	{"sigs.k8s.io/gateway-api@v1.6.3", "config/crd/standard/gateway.networking.k8s.io_", []string{
		"backendtlspolicies", "gatewayclasses", "gateways", "grpcroutes", "httproutes",
		"listenersets", "referencegrants", "tcproutes", "tlsroutes", "udproutes",
	}},
	{"sigs.k8s.io/cluster-api", "core/config/crd/bases/cluster.x-k8s.io_", []string{
		"clusters", "machinedeployments", "machinedrainrules", "machinehealthchecks", "machinepools", "machines", "machinesets",
	}},
	{"sigs.k8s.io/cluster-api", "core/config/crd/bases/addons.cluster.x-k8s.io_", []string{"clusterresourcesets"}},
	{"sigs.k8s.io/cluster-api", "core/config/crd/bases/runtime.cluster.x-k8s.io_", []string{"extensionconfigs"}},
	{"sigs.k8s.io/cluster-api", "bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_", []string{"kubeadmconfigs"}},
}

// Manifests returns the YAML of each CRD. The caller must not change it.
func Manifests() ([][]byte, error) { return manifests() }

var manifests = sync.OnceValues(func() ([][]byte, error) {
	all, err := generateManifests()
	if err != nil {
		return nil, err
	}
	for _, source := range realDefinitions {
		dir, err := moduleDir(source.module)
		if err != nil {
			return nil, err
		}
		for _, plural := range source.plurals {
			manifest, err := os.ReadFile(filepath.Join(dir, source.prefix+plural+".yaml"))
			if err != nil {
				return nil, err
			}
			all = append(all, manifest)
		}
	}
	return all, nil
})

// moduleDir downloads a module if needed, and returns its folder in the module cache.
func moduleDir(module string) (string, error) {
	found, err := upstream.Download(module)
	return found.Dir, err
}

// Definitions returns new copies of the CRDs.
func Definitions() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	all, err := Manifests()
	if err != nil {
		return nil, err
	}
	definitions := make([]*apiextensionsv1.CustomResourceDefinition, len(all))
	for number, manifest := range all {
		if err := yaml.Unmarshal(manifest, &definitions[number]); err != nil {
			return nil, err
		}
		metav1.SetMetaDataLabel(&definitions[number].ObjectMeta, definitionLabel, "true")
	}
	return definitions, nil
}

// FillDefinitions creates the CRDs, and waits until they are established.
func (t *Tenant) FillDefinitions(ctx context.Context) error {
	definitions, err := Definitions()
	if err != nil {
		return err
	}
	client := t.extensions.ApiextensionsV1().CustomResourceDefinitions()
	for _, definition := range definitions {
		if _, err := client.Create(ctx, definition, metav1.CreateOptions{}); unlessExists(err) != nil {
			return fmt.Errorf("create the CRD %s: %w", definition.Name, err)
		}
	}
	for _, definition := range definitions {
		err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			stored, err := client.Get(ctx, definition.Name, metav1.GetOptions{})
			return err == nil && apihelpers.IsCRDConditionTrue(stored, apiextensionsv1.Established), err
		})
		if err != nil {
			return fmt.Errorf("wait for the CRD %s to be established: %w", definition.Name, err)
		}
	}
	return nil
}
