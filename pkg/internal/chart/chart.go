// Package chart renders Nacelle's charts. It offers the templates as much of Helm as they
// use, and a test holds its output equal to Helm's.
package chart

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/deploy/charts"
	"github.com/nacelle-k8s/nacelle/pkg/internal/manifest"
)

// Chart is safe for concurrent use.
type Chart struct {
	metadata  metadata
	files     files
	templates *template.Template
	manifests []string
}

// Release is what the templates know as .Release.
type Release struct{ Name, Namespace, Service string }

type metadata struct{ Name, Version string }

// values are untyped because the templates are.
type values = map[string]any

type files struct{ fs.FS }

// Get is Helm's .Files.Get.
func (f files) Get(name string) (string, error) {
	data, err := fs.ReadFile(f, name)
	return string(data), err
}

// Tenant returns the chart that this binary was built with.
func Tenant() (*Chart, error) { return load(charts.Tenant, "nacelle", "templates/*.yaml") }

// Operator returns the operator's own.
func Operator() (*Chart, error) {
	return load(charts.Operator, "nacelle-operator", "templates/crds/*.yaml", "templates/*.yaml")
}

func load(embedded fs.FS, folder string, patterns ...string) (*Chart, error) {
	root, err := fs.Sub(embedded, folder)
	if err != nil {
		return nil, err
	}
	c := &Chart{files: files{root}, templates: template.New("").Option("missingkey=zero")}
	described, readErr := fs.ReadFile(root, "Chart.yaml")
	_, parseErr := c.templates.Funcs(functions(c.templates)).ParseFS(root, append(patterns, "templates/*.tpl")...)
	for _, pattern := range patterns {
		manifests, _ := fs.Glob(root, pattern) // parsing has checked it
		c.manifests = append(c.manifests, manifests...)
	}
	return c, errors.Join(readErr, parseErr, yaml.Unmarshal(described, &c.metadata))
}

// Render returns the objects for some values, given as JSON. A null removes a default.
func (c *Chart) Render(release Release, overrides []byte) ([]*unstructured.Unstructured, error) {
	var all, given values
	defaults, err := fs.ReadFile(c.files, "values.yaml")
	if err := errors.Join(err, yaml.Unmarshal(defaults, &all), yaml.Unmarshal(overrides, &given)); err != nil {
		return nil, err
	}
	override(all, given)
	scope := values{"Values": all, "Release": release, "Chart": c.metadata, "Files": c.files}

	var objects []*unstructured.Unstructured
	for _, file := range c.manifests {
		var text strings.Builder
		if err := c.templates.ExecuteTemplate(&text, path.Base(file), maps.Clone(scope)); err != nil {
			if refused, ok := errors.AsType[refusal](err); ok {
				return nil, refused
			}
			return nil, err
		}
		parsed, err := manifest.Parse(text.String())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		objects = append(objects, parsed...)
	}
	return objects, nil
}

func override(base, given values) {
	for key, value := range given {
		inner, isMap := value.(values)
		innerBase, wasMap := base[key].(values)
		switch {
		case value == nil:
			delete(base, key)
		case isMap && wasMap:
			override(innerBase, inner)
		default:
			base[key] = value
		}
	}
}
