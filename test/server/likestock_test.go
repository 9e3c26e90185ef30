package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kube-openapi/pkg/handler3"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.test},
  spec: {group: example.test, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}},
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}]}}`

// TestLikeStock checks that the server's OpenAPI and default roles, which it builds in its own way, equal kube-apiserver's.
func TestLikeStock(t *testing.T) {
	t.Parallel()
	compareWithStock(t, localserver.Start(t).Admin(t), startStockAPI(t, prepareStock(t)))
}

func TestAnOlderVersionIsServedLikeStock(t *testing.T) {
	t.Parallel()
	oldest := minorVersion(t, -3)
	ours := localserver.Start(t, "--kubernetes-version", oldest).Admin(t)
	compareWithStock(t, ours, startStockAPI(t, prepareStock(t), "--emulated-version="+oldest))
}

func compareWithStock(t *testing.T, ours, theirs *kubernetes.Clientset) {
	same := func(t *testing.T, what string, fetch func(*kubernetes.Clientset) (string, error)) {
		t.Helper()
		eventually(t, what+" to be the same", func() error {
			got, err := fetch(ours)
			if err != nil {
				return err
			}
			wanted, err := fetch(theirs)
			if err != nil {
				return err
			}
			return firstDifference(got, wanted)
		})
	}
	raw := func(path, accept string) func(*kubernetes.Clientset) (string, error) {
		return func(client *kubernetes.Clientset) (string, error) {
			body, err := client.RESTClient().Get().AbsPath(path).SetHeader("Accept", accept).DoRaw(t.Context())
			if err != nil || accept != "application/json" {
				return fmt.Sprint(len(body), " bytes"), err // the order of keys in extensions is open, so protobuf's bytes may differ
			}
			body, err = yaml.JSONToYAML(body) // which sorts the keys
			return string(body), err
		}
	}

	same(t, "version 2", raw("/openapi/v2", "application/json"))
	for _, client := range []*kubernetes.Clientset{ours, theirs} {
		must(t, client.RESTClient().Patch(types.ApplyPatchType).
			AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.test").
			Param("fieldManager", "test").Body([]byte(widgets)).Do(t.Context()).Error())
	}
	var paths []string
	eventually(t, "the CRD to be published", func() (err error) {
		paths, err = v3Paths(t, theirs)
		return unless(slices.Contains(paths, "apis/example.test/v1"), "got %v, %v", paths, err)
	})
	same(t, "the index of version 3", func(client *kubernetes.Clientset) (string, error) {
		paths, err := v3Paths(t, client)
		return fmt.Sprint(paths), err
	})
	for _, path := range paths {
		same(t, path, raw("/openapi/v3/"+path, "application/json"))
	}
	same(t, "version 3 as protobuf", raw("/openapi/v3/apis/apps/v1", "application/com.github.proto-openapi.spec.v3@v1.0+protobuf"))
	same(t, "version 2 with a CRD", raw("/openapi/v2", "application/json"))
	same(t, "version 2 as protobuf", raw("/openapi/v2", "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"))

	same(t, "the default roles", func(client *kubernetes.Clientset) (string, error) {
		defaults := metav1.ListOptions{LabelSelector: "kubernetes.io/bootstrapping=rbac-defaults"}
		roles, err := client.RbacV1().ClusterRoles().List(t.Context(), defaults)
		if err != nil {
			return "", err
		}
		bindings, err := client.RbacV1().ClusterRoleBindings().List(t.Context(), defaults)
		var text string
		for _, role := range roles.Items {
			if role.AggregationRule != nil { // stock runs no controller to fill it
				role.Rules = nil
			}
			text += fmt.Sprintln(role.Name, role.Labels, role.Annotations, role.AggregationRule, role.Rules)
		}
		for _, binding := range bindings.Items {
			text += fmt.Sprintln(binding.Name, binding.Annotations, binding.RoleRef, binding.Subjects)
		}
		return text, err
	})
}

func v3Paths(t *testing.T, client *kubernetes.Clientset) ([]string, error) {
	body, err := client.RESTClient().Get().AbsPath("/openapi/v3").DoRaw(t.Context())
	var index handler3.OpenAPIV3Discovery
	if err == nil {
		err = json.Unmarshal(body, &index)
	}
	return slices.Sorted(maps.Keys(index.Paths)), err
}

func firstDifference(got, wanted string) error {
	at := 0
	for at < min(len(got), len(wanted)) && got[at] == wanted[at] {
		at++
	}
	return unless(got == wanted && got != "", "from byte %d on, got %.300q, want %.300q",
		at, got[max(0, at-100):], wanted[max(0, at-100):])
}
