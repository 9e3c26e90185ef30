package tenant

import (
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// Satisfies reports whether the version of Kubernetes in an image is the wanted one, or a later patch of it.
func Satisfies(held, wanted string) bool {
	minor := cluster.MinorOf(held)
	if minor == 0 || minor != cluster.MinorOf(wanted) {
		return false
	}
	return utilversion.MustParseSemantic(held).Patch() >= utilversion.MustParseSemantic(wanted).Patch()
}

// imageFor returns the image for a version of Kubernetes, or "". An earlier patch of the operator's own version gets the
// image of that version unless it has its own, so that a spec written for an earlier operator keeps working.
func (f *Factory) imageFor(wanted string) string {
	image, found := f.images[wanted]
	if !found && Satisfies(f.ownVersion, wanted) {
		return f.images[f.ownVersion]
	}
	return image
}
