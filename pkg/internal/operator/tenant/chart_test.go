package tenant

import (
	"encoding/json"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nacelle-k8s/nacelle/deploy/charts"
	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/want"
)

type valueSchema struct{ Properties map[string]valueSchema }

func TestSpecHasEveryValueOfTheChart(t *testing.T) {
	text, err := os.ReadFile("../../../../deploy/charts/nacelle/values.schema.json")
	want.NoError(t, err)
	var values valueSchema
	want.NoError(t, json.Unmarshal(text, &values))
	delete(values.Properties, "replicas") // the spec has this as spec.replicas
	delete(values.Properties, "global")   // Helm reserves this value
	delete(values.Properties, "enabled")  // only a parent chart's condition reads this
	// The operator reads this from the StatefulSet.
	delete(values.Properties["storage"].Properties, "initialSize")
	compareFields(t, "hosted", reflect.TypeFor[api.TenantValues](), values)
}

func compareFields(t *testing.T, path string, fields reflect.Type, values valueSchema) {
	for field := range fields.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		value, found := values.Properties[name]
		if !found {
			t.Errorf("the chart has no value for %s.%s", path, name)
		} else if value.Properties != nil {
			compareFields(t, path+"."+name, field.Type, value)
		}
		delete(values.Properties, name)
	}
	for name := range values.Properties {
		t.Errorf("the spec lacks %s.%s", path, name)
	}
}

// An object whose kind is missing from chartKinds would never be pruned.
func TestEveryKindOfTheChartIsKnown(t *testing.T) {
	files, err := fs.Glob(charts.Tenant, "nacelle/templates/*.yaml")
	want.NoError(t, err)
	var rendered []string
	for _, file := range files {
		text, err := fs.ReadFile(charts.Tenant, file)
		want.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^kind: (\w+)`).FindAllStringSubmatch(string(text), -1) {
			rendered = append(rendered, match[1])
			if !slices.ContainsFunc(chartKinds, func(kind schema.GroupKind) bool { return kind.Kind == match[1] }) {
				t.Errorf("chartKinds lacks %s", match[1])
			}
		}
	}
	slices.Sort(rendered)
	want.Equal(t, len(slices.Compact(rendered)), len(chartKinds))
}
