// Package version reports the versions of Nacelle and of the embedded Kubernetes. Importing it also makes upstream's
// packages report that Kubernetes version, so both binaries import it.
//
// Do not add imports. They could make Go initialize this package after the packages that read the version.
package version

import (
	"runtime/debug"
	"strings"
)

// release is Nacelle's version, set with the linker's -X flag. After `go install` it is empty, and the build info is
// used instead.
var release string

// WithoutSuffix turns the version of a release candidate, such as v1.38.0-rc.0, into v1.38.0. A control plane's spec.version
// has that form.
func WithoutSuffix(kubernetes string) string {
	release, _, _ := strings.Cut(kubernetes, "-")
	return release
}

// Nacelle returns the version of this binary.
func Nacelle() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
