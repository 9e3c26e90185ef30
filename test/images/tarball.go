package images

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Tar returns the path of an OCI archive of the image, for
// `ctr -n k8s.io images import`. Importing it gives the same digest as a pull.
func (i Image) Tar(t testing.TB) string {
	t.Helper()
	named := i.manifest.Descriptor
	named.Annotations = map[string]string{"io.containerd.image.name": i.Name}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{named}})
	if err != nil {
		t.Fatal(err)
	}
	archive := tree{
		"oci-layout": textFile(`{"imageLayoutVersion":"1.0.0"}`),
		"index.json": textFile(string(index)),
	}
	for _, b := range i.blobs() {
		archive[path.Join("blobs", b.Digest.Algorithm, b.Digest.Hex)] = copyOf(b.path)
	}
	return storeFile(t, fmt.Sprintf("%x.tar", sha256.Sum256(index)), archive.writeTar)
}
