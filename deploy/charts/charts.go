// Package charts gives the operator the charts, so that each pod is defined once.
package charts

import "embed"

// Tenant holds the chart in its folder nacelle.
//
//go:embed nacelle/Chart.yaml nacelle/values.yaml nacelle/files all:nacelle/templates
var Tenant embed.FS

// Operator holds the chart in its folder nacelle-operator, for a move to install.
//
//go:embed nacelle-operator/Chart.yaml nacelle-operator/values.yaml all:nacelle-operator/templates
var Operator embed.FS
