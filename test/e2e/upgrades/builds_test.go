//go:build lab && long

package upgrades

import (
	"encoding/json"
	"fmt"

	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
)

type build = product.Build

func imageOf(b build) string { return "lab.test/nacelle:" + b.Minor }

// wantStatus returns an error unless the output of `nacelle status -o json` is healthy, and names those versions.
func wantStatus(status lab.Result, running build, served string) error {
	if err := rig.Printed(status); err != nil {
		return err
	}
	var report struct{ KubernetesVersion, ServedKubernetesVersion string }
	if err := json.Unmarshal([]byte(status.Stdout), &report); err != nil {
		return err
	}
	if report.KubernetesVersion != running.Version || report.ServedKubernetesVersion != served {
		return fmt.Errorf("it has %+v, want %s serving %s", report, running.Version, served)
	}
	return nil
}
