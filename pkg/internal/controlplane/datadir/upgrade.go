package datadir

import (
	"cmp"
	"fmt"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
)

// Serving returns the plan with the version of Kubernetes that the start will serve. It fails unless the data can be served
// as that version. requested is the value of --kubernetes-version, and may be zero. id is nil before the first start.
func (p Plan) Serving(requested cluster.Minor, id *identity.Identity) (Plan, error) {
	var err error
	switch {
	case p.Bootstrapping:
		p.Version = requested
	case p.Joining:
		p.Version, err = versionToJoinWith(requested, id)
	default:
		p.Version, err = p.dir.nextVersion(requested, id)
	}
	if err != nil {
		return p, err
	}
	from, _, err := p.Upgrade()
	p.Previous = from.Versions
	return p, err
}

func (d Dir) nextVersion(requested cluster.Minor, id *identity.Identity) (cluster.Minor, error) {
	manifest, err := d.Manifest()
	if err != nil {
		return 0, err
	}
	// This replica may have been down while the others rose.
	if own := manifest.Minor(); own != 0 && id.KubernetesVersion > own+1 {
		return 0, fmt.Errorf("this replica's data is at Kubernetes %s, and the others have risen to %s\n"+
			"Delete its volume and its pod, and it copies their data", own, id.KubernetesVersion)
	}
	if id.KubernetesVersion >= manifest.Minor() {
		requested = cmp.Or(requested, id.KubernetesVersion)
	}
	return manifest.Next("data directory "+string(d), requested)
}

// versionToJoinWith returns the version for a replica that is about to copy the others' data.
func versionToJoinWith(requested cluster.Minor, id *identity.Identity) (cluster.Minor, error) {
	if shared := id.KubernetesVersion; shared != 0 {
		return cluster.VersionsServing(shared).Next("the cluster", requested)
	}
	if id.Initialized && requested.IsEmulated() {
		return 0, fmt.Errorf("--kubernetes-version is %s, but the replicas with data may serve a newer version\n"+
			"Set it on those first, and then add this one", requested)
	}
	return requested, nil
}

// Upgrade reports whether the data was last written by another version of Nacelle, or as another version of Kubernetes.
// from is the manifest that that version left.
func (p Plan) Upgrade() (from Manifest, isUpgrade bool, err error) {
	if !p.HasCompleteData() {
		return Manifest{}, false, nil
	}
	from, err = p.dir.Manifest()
	if err != nil {
		return from, false, err
	}
	return from, !from.SameSoftware(cluster.VersionsServing(p.Version)), nil
}

// RecordUpgrade records in the manifest that this version may have changed the data. If the start then fails, the next
// one takes no second pre-upgrade backup, which could cause the good one to be deleted.
func (p Plan) RecordUpgrade(from Manifest) error { return p.writeManifest(from) }

// writeManifest writes the manifest with the versions of this start.
func (p Plan) writeManifest(manifest Manifest) error {
	manifest.Versions = cluster.VersionsServing(p.Version)
	return p.dir.storeManifest(manifest)
}
