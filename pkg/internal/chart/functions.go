package chart

import (
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// refusal is a template's own word on bad values.
type refusal string

func (r refusal) Error() string { return string(r) }

// functions returns Sprig's, without those that read the environment or the clock, and Helm's additions.
func functions(templates *template.Template) template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	all["fail"] = func(message string) (string, error) { return "", refusal(message) }
	all["include"] = func(name string, scope any) (string, error) {
		var text strings.Builder
		err := templates.ExecuteTemplate(&text, name, scope)
		return text.String(), err
	}
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	all["fromYaml"], all["fromYamlArray"] = fromYAML[values], fromYAML[[]any]
	return all
}

func fromYAML[T any](text string) (T, error) {
	var value T
	err := yaml.Unmarshal([]byte(text), &value)
	return value, err
}
