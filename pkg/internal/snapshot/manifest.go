// Package snapshot writes, reads and stores backups. A backup is one file that
// holds a whole cluster; docs/backups.md describes the format.
package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/identity"
)

// The archive's files, in their order. The checksums come last, so that it can be written in one pass.
const (
	manifestFile  = "manifest.json"
	identityFile  = "identity.json"
	settingsFile  = "settings.json"
	databaseFile  = "etcd.snapshot"
	checksumsFile = "SHA256SUMS"
)

const (
	kind = "NacelleSnapshot"
	// format counts changes that an older Nacelle would misread.
	format = 1

	// maxDatabase is twice the largest database that etcd supports.
	maxDatabase  = 16 << 30
	maxSmallFile = 1 << 20
)

// Manifest says what a backup holds: add fields, never change one.
type Manifest struct {
	Kind    string    `json:"kind"`
	Format  int       `json:"format"`
	TakenAt time.Time `json:"takenAt"`
	// The versions are those that wrote the data.
	NacelleVersion    string `json:"nacelleVersion,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion"`
	IdentityID        string `json:"identityID"`
}

// Header is all of a backup but the database.
type Header struct {
	Manifest Manifest
	Identity *identity.Identity
	Settings cluster.Settings
}

func parseManifest(data []byte) (Manifest, error) {
	// A newer format may fail to parse, and should still be named as such.
	var manifest Manifest
	err := json.Unmarshal(data, &manifest)
	switch {
	case manifest.Kind != kind:
		return manifest, errForeign
	case manifest.Format > format:
		return manifest, fmt.Errorf("the backup has format %d, and this Nacelle reads up to format %d\nUse the newer Nacelle that wrote it", manifest.Format, format)
	case err == nil && (manifest.Format < 1 || manifest.TakenAt.IsZero()):
		err = errors.New("its format or time is missing")
	case err == nil:
		_, versionErr := utilversion.ParseSemantic(manifest.KubernetesVersion)
		_, textErr := config.Text(manifest.NacelleVersion + manifest.KubernetesVersion + manifest.IdentityID)
		if versionErr != nil || textErr != nil {
			err = errors.New("a version or the identity's ID is not valid")
		}
	}
	if err != nil {
		return manifest, damaged(fmt.Errorf("%s: %w", manifestFile, err))
	}
	return manifest, nil
}

func parseSettings(data []byte) (cluster.Settings, error) {
	settings, err := cluster.ParseSettings(data)
	if err == nil && len(validation.IsDNS1123Subdomain(settings.Domain)) > 0 {
		err = errors.New("the cluster's domain is not a DNS name")
	}
	if err == nil {
		err = settings.Validate()
	}
	return settings, err
}
