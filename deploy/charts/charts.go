// Package charts gives the operator the tenant chart, so that a tenant's pod is defined once.
package charts

import "embed"

// Tenant holds the chart in its folder nacelle.
//
//go:embed nacelle/Chart.yaml nacelle/values.yaml nacelle/files all:nacelle/templates
var Tenant embed.FS
