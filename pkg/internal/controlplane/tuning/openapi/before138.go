//go:build !kubernetes1.38

package openapi

import "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"

func builderOptions(v2 bool) builder.Options {
	return builder.Options{V2: v2, IncludeSelectableFields: true}
}
