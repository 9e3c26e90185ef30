//go:build lab && long

package upgrades

import (
	"fmt"

	"github.com/nacelle-k8s/nacelle/test/rig"
)

// byHelm is a release of the chart.
type byHelm struct{ inPods }

func installByHelm(h *rig.Hosting, first build, replicas int) *byHelm {
	release := &byHelm{inPods{Tenant: h.Tenant("acme"), count: replicas}}
	release.Helm(append(release.AtNodePort(), "--set", fmt.Sprintf("image=%s,replicas=%d", imageOf(first), replicas), "--wait")...)
	release.Connect()
	release.await(first, first.Minor)
	return release
}

func (h *byHelm) runNewBinary(from, to build) { h.set(to, from.Minor) }

func (h *byHelm) goBack(to build) { h.set(to, to.Minor) }

func (h *byHelm) raise(to build) { h.set(to, to.Minor) }

func (h *byHelm) set(running build, served string) {
	h.beforeChange()
	h.Helm("--set", "image="+imageOf(running), "--set-string", "kubernetesVersion="+served)
}
