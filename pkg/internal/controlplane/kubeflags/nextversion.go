package kubeflags

import (
	"errors"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/util/feature"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// GateProblemsAt returns the reasons for which upstream would refuse the process's feature gates if it served another minor
// version. keepsMinCompatibility means that min-compatibility-version is set, and so would not rise too.
// Call ApplyFeatureGates first.
func GateProblemsAt(minor cluster.Minor, keepsMinCompatibility bool) []error {
	gates := feature.DefaultMutableFeatureGate.DeepCopy()
	emulated := utilversion.MajorMinor(1, uint(minor))
	minCompatibility := emulated.SubtractMinor(1)
	if keepsMinCompatibility {
		minCompatibility = gates.MinCompatibilityVersion()
	}
	err := gates.SetEmulationVersionAndMinCompatibilityVersion(emulated, minCompatibility)
	if err == nil {
		return nil
	}
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		return all.Errors()
	}
	return []error{err}
}
