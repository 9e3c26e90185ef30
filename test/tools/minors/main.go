// Command minors maintains the module files with which one source tree builds several minor versions of Kubernetes.
// Run it in the repository's root.
//
//	minors derive          writes kubernetes/1.N.mod and its sums again, from go.mod
//	minors bump VERSION    moves that minor version to a Kubernetes release, or adds it
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "minors:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "derive":
		return deriveAll()
	case len(args) == 2 && args[0] == "bump":
		return bump(args[1])
	}
	return errors.New("usage: minors derive | minors bump VERSION")
}
