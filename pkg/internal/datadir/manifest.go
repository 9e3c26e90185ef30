package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nacelle-k8s/nacelle/pkg/internal/atomicfile"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/version"
)

// format counts changes to the directory that an older Nacelle would misread.
const format = 1

const manifestName = "format.json"

// Manifest says what a data directory holds.
type Manifest struct {
	Format            int    `json:"format"`
	KubernetesVersion string `json:"kubernetesVersion"`
	NacelleVersion    string `json:"nacelleVersion,omitempty"`
	IdentityID        string `json:"identityID"`
	// Founding is set until etcd's first commit. No API request is served before
	// that, so a directory in this state holds nothing of value.
	Founding bool `json:"founding,omitempty"`
	// Copying is set until a replica that joined has all the data, and a vote.
	Copying bool `json:"copying,omitempty"`
	// Epoch is the identity's count of recoveries when this data joined the cluster.
	Epoch int64 `json:"epoch,omitempty"`
	cluster.Network
}

// readManifest returns nil if there is none.
func (d Dir) readManifest() (*Manifest, error) {
	data, err := os.ReadFile(d.join(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A newer format may fail to parse, and should still be named as such.
	manifest := &Manifest{}
	err = json.Unmarshal(data, manifest)
	if manifest.Format > format {
		return nil, fmt.Errorf("data directory %s has format %d, and this Nacelle reads up to format %d\nRun the newer Nacelle that wrote it", d, manifest.Format, format)
	}
	if err == nil && (manifest.Format < 1 || manifest.IdentityID == "" || len(manifest.Services) == 0) {
		err = errors.New("a field is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w\nRestore it from a backup", d.join(manifestName), err)
	}
	return manifest, nil
}

// Manifest says what the directory holds, and fails if that is nothing.
func (d Dir) Manifest() (Manifest, error) {
	manifest, err := d.readManifest()
	if err != nil {
		return Manifest{}, err
	} else if manifest == nil {
		return Manifest{}, fmt.Errorf("no server has run with data directory %s\nStart `nacelle server`, or name its directory with --data-dir", d)
	}
	return *manifest, nil
}

// writeManifest names this Nacelle as the one that wrote the data.
func (d Dir) writeManifest(manifest Manifest) error {
	manifest.KubernetesVersion, manifest.NacelleVersion = version.Kubernetes, version.Nacelle()
	return d.storeManifest(manifest)
}

func (d Dir) storeManifest(manifest Manifest) error {
	manifest.Format = format
	data, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(d.join(manifestName), append(data, '\n'), 0o600)
}

// CheckFormat fails if this Nacelle can't read the directory.
func (d Dir) CheckFormat() error {
	_, err := d.readManifest()
	return err
}
