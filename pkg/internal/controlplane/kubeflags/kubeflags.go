// Package kubeflags handles what the embedded Kubernetes components share within one process: the form of their flags,
// their feature gates, and their common metrics. The packages apiserver, controllers and server use it.
package kubeflags

import (
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client and work queue metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info

	_ "github.com/nacelle-k8s/nacelle/pkg/internal/base/version" // sets upstream's version
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// Flatten merges a component's groups of flags into one flag set.
func Flatten(groups cliflag.NamedFlagSets) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetNormalizeFunc(cliflag.WordSepNormalizeFunc) // one flag is declared as concurrent_rc_syncs
	for _, group := range groups.FlagSets {
		flags.AddFlagSet(group)
	}
	return flags
}

// ApplyFeatureGates applies the feature gates that were given to any component to all of them.
// Call it after all flags are set, and before any options are validated.
func ApplyFeatureGates() error {
	if err := compatibility.DefaultComponentGlobalsRegistry.Set(); err != nil {
		return fmt.Errorf("feature-gates: %w", err)
	}
	addGateMetrics()
	compatibility.DefaultComponentGlobalsRegistry.AddMetrics()
	return nil
}

// ServedMinor returns the minor version of Kubernetes that the components serve. Call ApplyFeatureGates first.
func ServedMinor() cluster.Minor {
	return cluster.Minor(feature.DefaultMutableFeatureGate.EmulationVersion().Minor())
}
