// Package crds serves custom resources with little memory, for package tuning.
//
// Upstream's informer holds each CRD's schemas decoded. Its handler builds several more forms of them at a kind's first
// request, and keeps those. Here the informer gets packed CRDs, whose schemas are compressed and accept any object.
// So upstream's handler is small, and it serves only reads and deletions. The parts that need the real schemas are built when
// they are used, and dropped when they are idle: the codec that prunes and defaults stored objects, and a handler for writes.
package crds

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// CRD is a CustomResourceDefinition, packed or not.
type CRD = extensionsv1.CustomResourceDefinition

// packedMark starts the description of a packed schema. It is random, so that no user's schema can look packed.
var packedMark = rand.Text()

// compressors are reused, because each takes over a megabyte.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // it fails only for an unknown level
	return compressor
}}

// pack replaces each schema of the CRD with one that accepts any object, and whose description holds the real one.
// Equal schemas give equal descriptions, so upstream still sees whether a CRD's spec has changed.
//
// A schema that isn't structural stays as it is, because upstream reports its faults in the CRD's status.
func pack(crd *CRD) error {
	for _, version := range crd.Spec.Versions {
		if version.Schema == nil || !isStructural(version.Schema.OpenAPIV3Schema) {
			continue
		}
		encoded, err := version.Schema.OpenAPIV3Schema.Marshal()
		if err != nil {
			return err
		}
		var compressed bytes.Buffer
		compressor := compressors.Get().(*flate.Writer)
		compressor.Reset(&compressed)
		_, _ = compressor.Write(encoded) // writing to a buffer can't fail
		_ = compressor.Close()
		compressors.Put(compressor)
		version.Schema.OpenAPIV3Schema = &extensionsv1.JSONSchemaProps{
			Type: "object", XPreserveUnknownFields: new(true),
			Description: packedMark + base64.StdEncoding.EncodeToString(compressed.Bytes()),
		}
	}
	return nil
}

func isStructural(schema *extensionsv1.JSONSchemaProps) bool {
	var internal apiextensions.JSONSchemaProps
	if schema == nil || extensions.Scheme.Convert(schema, &internal, nil) != nil {
		return false
	}
	converted, err := structural.NewStructural(&internal)
	return err == nil && len(structural.ValidateStructural(nil, converted)) == 0
}

// Unpack returns a copy of the CRD with its real schemas.
func Unpack(crd *CRD) (*CRD, error) {
	whole := crd.DeepCopy()
	for _, version := range whole.Spec.Versions {
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		text, isPacked := strings.CutPrefix(version.Schema.OpenAPIV3Schema.Description, packedMark)
		if !isPacked {
			continue
		}
		version.Schema.OpenAPIV3Schema = &extensionsv1.JSONSchemaProps{}
		encoded, err := io.ReadAll(flate.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))))
		if err == nil {
			err = version.Schema.OpenAPIV3Schema.Unmarshal(encoded)
		}
		if err != nil {
			return nil, fmt.Errorf("unpacking the schema of %s, version %s: %w", crd.Name, version.Name, err)
		}
	}
	return whole, nil
}

// HashSpec returns a hash of a packed CRD's spec. It is the same on every replica.
func HashSpec(crd *CRD) ([sha256.Size]byte, error) {
	encoded, err := crd.Spec.Marshal()
	return sha256.Sum256(bytes.ReplaceAll(encoded, []byte(packedMark), nil)), err
}

// editSchemas calls edit for the schema of each version of the CRD, and for those of all the fields and items below it.
func editSchemas(crd *CRD, edit func(*extensionsv1.JSONSchemaProps)) {
	var visit func(*extensionsv1.JSONSchemaProps)
	visit = func(schema *extensionsv1.JSONSchemaProps) {
		if schema == nil {
			return
		}
		edit(schema)
		for name, property := range schema.Properties {
			visit(&property)
			schema.Properties[name] = property
		}
		if schema.Items != nil {
			visit(schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil {
			visit(schema.AdditionalProperties.Schema)
		}
	}
	for _, version := range crd.Spec.Versions {
		if version.Schema != nil {
			visit(version.Schema.OpenAPIV3Schema)
		}
	}
}
