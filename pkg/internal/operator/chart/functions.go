package chart

import (
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// failError is the message with which a template calls fail to reject its values.
type failError string

func (e failError) Error() string { return string(e) }

// functions returns the functions that templates can call: Sprig's, except those that read the environment or the
// clock, and those that Helm adds.
func functions(templates *template.Template) template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	all["fail"] = func(message string) (string, error) { return "", failError(message) }
	all["include"] = func(name string, scope any) (string, error) {
		var text strings.Builder
		err := templates.ExecuteTemplate(&text, name, scope)
		return text.String(), err
	}
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	// As in `helm template`, a lookup finds nothing. The operator passes what it knows of the cluster as values.
	all["lookup"] = func(_, _, _, _ string) values { return values{} }
	all["fromYaml"], all["fromYamlArray"] = fromYAML[values], fromYAML[[]any]
	return all
}

func fromYAML[T any](text string) (T, error) {
	var value T
	err := yaml.Unmarshal([]byte(text), &value)
	return value, err
}
