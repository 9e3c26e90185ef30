package datadir

import (
	"fmt"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// CheckUpgrade allows what Kubernetes does: data of the same minor version, or
// of the one before. holder names the data in the error.
func CheckUpgrade(holder, writtenBy, running string) error {
	from, err := utilversion.ParseSemantic(writtenBy)
	if err != nil {
		return fmt.Errorf("the Kubernetes version of %s is damaged: %w\nRestore from a backup", holder, err)
	}
	to := utilversion.MustParseSemantic(running)
	if from.Major() != to.Major() || to.Minor() < from.Minor() || to.Minor() > from.Minor()+1 {
		return fmt.Errorf("%s was written by Kubernetes %s, and this Nacelle holds %s\nRun a Nacelle with Kubernetes %d.%d or %d.%d",
			holder, writtenBy, running, from.Major(), from.Minor(), from.Major(), from.Minor()+1)
	}
	return nil
}

// Upgrade returns the directory's manifest if this start is the first of this version on data that another wrote.
func (p Plan) Upgrade() (from Manifest, isUpgrade bool, err error) {
	if p.Founding || p.Joining {
		return Manifest{}, false, nil
	}
	if from, err = p.dir.Manifest(); err != nil {
		return from, false, err
	}
	return from, !from.Copying && (from.KubernetesVersion != version.Kubernetes || from.NacelleVersion != version.Nacelle()), nil
}

// RecordUpgrade says that this version may have touched the data. So a start
// that fails later takes no second backup, which would push out the good one.
func (p Plan) RecordUpgrade(from Manifest) error { return p.dir.writeManifest(from) }
