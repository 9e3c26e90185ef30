// Package hook makes a NacelleHook's objects for one control plane.
package hook

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/manifest"
)

// Facts are the variables that every hook has.
type Facts struct{ Name, Namespace, KubeconfigSecret string }

// Object is one to apply.
type Object struct {
	*unstructured.Unstructured
	Target api.Target
}

// Only these two prefixes are ours, so $(POD_NAME) and a shell's $(date) stay as they are.
var placeholder = regexp.MustCompile(`\$\(((?:nacelle|vars)\.[^()]*)\)`)

// variables hold strings, integers and booleans.
type variables map[string]any

// Allows reports whether control planes of a namespace may use the hook.
func Allows(spec api.HookSpec, namespace string) bool {
	return slices.Contains(spec.AllowedNamespaces, namespace) || slices.Contains(spec.AllowedNamespaces, "*")
}

// Render parses the templates first and fills in variables after, so that no value is ever read as YAML.
func Render(spec api.HookSpec, facts Facts, given map[string]string) ([]Object, error) {
	vars, err := resolve(spec.Variables, given)
	if err != nil {
		return nil, err
	}
	vars["nacelle.name"], vars["nacelle.namespace"], vars["nacelle.kubeconfigSecret"] = facts.Name, facts.Namespace, facts.KubeconfigSecret

	var objects []Object
	for i, source := range spec.Manifests {
		parsed, err := manifest.Parse(source.Template)
		if err != nil {
			return nil, fmt.Errorf("manifest %d: %w", i+1, err)
		}
		for _, object := range parsed {
			if userPlaces(object, source.Target) {
				return nil, fmt.Errorf("manifest %d: a control plane's name or variable may not choose an object's kind or namespace", i+1)
			}
			if _, err := vars.fill(object.Object); err != nil {
				return nil, fmt.Errorf("manifest %d: %w", i+1, err)
			}
			objects = append(objects, Object{object, source.Target})
		}
	}
	return objects, nil
}

// userPlaces reports whether a control plane's owner could choose what kind of object is made, or where.
func userPlaces(object *unstructured.Unstructured, target api.Target) bool {
	namespace := object.GetNamespace()
	if target == api.TargetHosting && placeholder.MatchString(strings.ReplaceAll(namespace, "$(nacelle.namespace)", "")) {
		return true
	}
	return strings.Contains(namespace, "$(vars.") || placeholder.MatchString(object.GetAPIVersion()+object.GetKind())
}

// resolve never repeats a value in an error, since it may be a secret.
func resolve(declared []api.Variable, given map[string]string) (variables, error) {
	vars := variables{}
	for _, variable := range declared {
		text, found := given[variable.Name]
		if !found && variable.Default == nil {
			return nil, fmt.Errorf("variable %s needs a value", variable.Name)
		} else if !found {
			text = *variable.Default
		}
		value, err := convert(variable, text)
		if err != nil {
			return nil, fmt.Errorf("variable %s %w", variable.Name, err)
		}
		vars["vars."+variable.Name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if vars["vars."+name] == nil {
			return nil, fmt.Errorf("the hook has no variable %q", name)
		}
	}
	return vars, nil
}

func convert(variable api.Variable, text string) (any, error) {
	if variable.Pattern != "" {
		if matches, err := regexp.MatchString(`^(?:`+variable.Pattern+`)$`, text); err != nil {
			return nil, fmt.Errorf("has a bad pattern: %w", err)
		} else if !matches {
			return nil, fmt.Errorf("must match %s", variable.Pattern)
		}
	}
	var value any = text
	var err error
	switch variable.Type {
	case api.IntegerVariable:
		value, err = strconv.ParseInt(text, 10, 64)
	case api.BooleanVariable:
		value, err = strconv.ParseBool(text)
	}
	if err != nil {
		return nil, fmt.Errorf("must be of type %s", variable.Type)
	}
	return value, nil
}

// fill replaces the placeholders in a tree's values, in place. It goes in order, so that the error is always the same.
func (v variables) fill(node any) (filled any, err error) {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if placeholder.MatchString(key) {
				return nil, fmt.Errorf("key %q holds a variable, and only values can", key)
			}
			if node[key], err = v.fill(node[key]); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range node {
			if node[i], err = v.fill(node[i]); err != nil {
				return nil, err
			}
		}
	case string:
		return v.expand(node)
	}
	return node, nil
}

func (v variables) expand(text string) (any, error) {
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		value, known := v[match[1]]
		if !known {
			return nil, fmt.Errorf("%s is not a variable of the hook", match[0])
		} else if match[0] == text {
			return value, nil
		}
	}
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		return fmt.Sprint(v[placeholder.FindStringSubmatch(match)[1]])
	}), nil
}
