// Package upstream holds what the embedded Kubernetes components share within one process.
package upstream

import (
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client and work queue metrics
	_ "k8s.io/component-base/metrics/prometheus/version"  // kubernetes_build_info

	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	_ "github.com/nacelle-k8s/nacelle/pkg/internal/version" // sets upstream's version
)

// LogFlags are reserved in every component, since the process has one log.
var LogFlags = config.Reserve("use --verbosity", "v", "vmodule", "log-*", "logging-format")

// Flatten gathers a component's groups of flags into one set.
func Flatten(groups cliflag.NamedFlagSets) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, group := range groups.FlagSets {
		flags.AddFlagSet(group)
	}
	return flags
}

// ApplyFeatureGates makes the gates that any component was given hold for all.
// Call it after all flags are set, and before any options are validated.
func ApplyFeatureGates() error {
	if err := compatibility.DefaultComponentGlobalsRegistry.Set(); err != nil {
		return fmt.Errorf("feature-gates: %w", err)
	}
	feature.DefaultMutableFeatureGate.AddMetrics()
	compatibility.DefaultComponentGlobalsRegistry.AddMetrics()
	return nil
}
