package localserver

import (
	"os/exec"
	"testing"
)

// Command returns nacelle, not started, for a test that feeds, watches or kills it. The end of the test kills it.
func (s *Sandbox) Command(t testing.TB, args ...string) *exec.Cmd {
	return s.nacelle(t.Context(), args...)
}
