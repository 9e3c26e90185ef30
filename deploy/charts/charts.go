// Package charts embeds the Helm charts. The operator renders them, so Helm and the operator create the same objects.
package charts

import "embed"

// Tenant holds the chart that runs one control plane, in the folder nacelle.
//
//go:embed nacelle/Chart.yaml nacelle/values.yaml nacelle/files all:nacelle/templates
var Tenant embed.FS

// Operator holds the operator's chart, in the folder nacelle-operator. A management move installs it in its target.
//
//go:embed nacelle-operator/Chart.yaml nacelle-operator/values.yaml nacelle-operator/files all:nacelle-operator/templates
var Operator embed.FS
