// Package version reports the versions of Nacelle and of the embedded Kubernetes. Importing it also makes upstream's
// packages report that Kubernetes version, so both binaries import it.
//
// Do not add imports. They could make Go initialize this package after the packages that read the version.
package version

import "runtime/debug"

// release is Nacelle's version, set with the linker's -X flag. After `go install` it is empty, and the build info is
// used instead.
var release string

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
