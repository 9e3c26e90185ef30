// Package version says which Nacelle and Kubernetes this binary holds.
package version

import "runtime/debug"

// Kubernetes is the embedded release. A test holds it equal to go.mod.
const Kubernetes = "v1.37.2"

// release is set by the linker; `go install` leaves it to the build info.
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
