//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// Run fails, because only Linux is supported.
func Run(*exec.Cmd, ...string) error {
	return errors.New("only Linux can cut a process off from the network\nRun this in Nacelle's container image")
}
