package openapi

import (
	"encoding/json"
	"maps"

	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/tuning/crds"
)

// leaveOut logs why a CRD isn't in a spec. As in upstream, one such CRD doesn't keep the others from being published.
func leaveOut(crd *crds.CRD, reason error) {
	logging.Log().Error(reason, "Leaving a CRD out of the OpenAPI spec", "crd", crd.Name)
}

// buildCustomV2 returns the v2 spec of the CRDs, with their large schemas moved to encoded.
func buildCustomV2(all []*crds.CRD, encoded *encodedSchemas) *spec.Swagger {
	merged := &spec.Swagger{SwaggerProps: spec.SwaggerProps{
		Paths: &spec.Paths{Paths: map[string]spec.PathItem{}}, Definitions: spec.Definitions{}, Parameters: map[string]spec.Parameter{},
	}}
	for _, crd := range all {
		versions, err := buildVersionsV2(crd, encoded)
		if err != nil {
			leaveOut(crd, err)
		}
		for _, built := range versions {
			maps.Copy(merged.Paths.Paths, built.Paths.Paths)
			maps.Copy(merged.Definitions, built.Definitions)
			maps.Copy(merged.Parameters, built.Parameters)
		}
	}
	return merged
}

// buildVersionsV2 returns a spec for each version that the CRD serves.
func buildVersionsV2(packed *crds.CRD, encoded *encodedSchemas) ([]*spec.Swagger, error) {
	crd, err := crds.Unpack(packed)
	if err != nil {
		return nil, err
	}
	var versions []*spec.Swagger
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		built, err := builder.BuildOpenAPIV2(crd, version.Name, builderOptions(true))
		if err != nil {
			return nil, err
		}
		if built, err = asDownloaded(built); err != nil {
			return nil, err
		}
		for name, definition := range built.Definitions {
			if err := encoded.insertPlaceholders(name, &definition, spec.Schema.MarshalJSON); err != nil {
				return nil, err
			}
			built.Definitions[name] = definition
		}
		versions = append(versions, built)
	}
	return versions, nil
}

// buildCustomV3 returns, as JSON, the v3 spec of one version of CRDs that have the same group.
func buildCustomV3(inGroup []*crds.CRD, version string) ([]byte, error) {
	var specs []*spec3.OpenAPI // none, or the merged spec so far
	var encoded encodedSchemas
	for _, crd := range inGroup {
		built, err := buildVersionV3(crd, version, &encoded)
		if err == nil {
			built, err = builder.MergeSpecsV3(append(specs, built)...)
		}
		if err != nil {
			leaveOut(crd, err)
			continue
		}
		specs = []*spec3.OpenAPI{built}
	}
	merged, err := builder.MergeSpecsV3(specs...)
	if err != nil {
		return nil, err
	}
	outline, err := json.Marshal(merged)
	if err != nil {
		return nil, err
	}
	return encoded.expandPlaceholders(outline), nil
}

func buildVersionV3(packed *crds.CRD, version string, encoded *encodedSchemas) (*spec3.OpenAPI, error) {
	crd, err := crds.Unpack(packed)
	if err != nil {
		return nil, err
	}
	built, err := builder.BuildOpenAPIV3(crd, version, builderOptions(false))
	if err != nil {
		return nil, err
	}
	encode := func(schema spec.Schema) ([]byte, error) { return json.Marshal(schema) } // unlike MarshalJSON, it escapes HTML
	for name, definition := range built.Components.Schemas {
		if err := encoded.insertPlaceholders(name, definition, encode); err != nil {
			return nil, err
		}
	}
	return built, nil
}
