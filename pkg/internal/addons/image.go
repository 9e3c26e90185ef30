// Package addons describes the workloads that Nacelle runs in a tenant's cluster.
package addons

import (
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// ParseImage checks an image's name.
func ParseImage(text string) (string, error) {
	if _, err := reference.ParseNormalizedNamed(text); err != nil {
		return "", fmt.Errorf("%q is not an image name; write it like registry.example.com/nacelle:v1", text)
	}
	return text, nil
}

// ParseMirror checks a registry, which may have a path.
func ParseMirror(text string) (string, error) {
	mirror := strings.TrimRight(strings.TrimPrefix(text, "https://"), "/")
	named, err := reference.ParseNamed(mirror + "/some/image")
	if err != nil || !reference.IsNameOnly(named) {
		return "", fmt.Errorf("%q is not a registry; write it like registry.example.com or registry.example.com/k8s", text)
	}
	return mirror, nil
}

// Mirrored returns image with its registry replaced by mirror, if there is one.
func Mirrored(image, mirror string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if mirror == "" || err != nil || strings.HasPrefix(image, mirror+"/") {
		return image
	}
	return mirror + strings.TrimPrefix(named.String(), reference.Domain(named))
}
