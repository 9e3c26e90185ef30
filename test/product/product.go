// Package product finds the nacelle binary that tests run.
package product

import (
	"os"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// Binary returns $NACELLE_TEST_BINARY, or else builds the working tree. For
// the lab, the file must lie inside the repository, which its hosts can see.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("NACELLE_TEST_BINARY"); path != "" {
		return path
	}
	return upstream.Program{Name: "nacelle", Package: "./cmd/nacelle"}.Path(t)
}
