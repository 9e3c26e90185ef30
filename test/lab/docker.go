//go:build linux

package lab

import (
	"errors"
	"strings"
)

const dockerProgram = "/usr/bin/docker" // the client that came with the engine, whatever else is on PATH

// Docker is a Host that runs a Docker engine. It can reach no registry.
type Docker struct{ *Host }

// Docker adds a host whose engine is ready. The engine doesn't come back after a reboot.
func (l *Lab) Docker(name string, opts ...Option) *Docker {
	l.t.Helper()
	d := &Docker{l.Host(name, opts...)}
	d.Run("ln", "-sf", dockerProgram, "/usr/local/bin/docker")
	// Lowering its OOM score would need CAP_SYS_RESOURCE.
	engine := d.Start("dockerd", "--oom-score-adjust=0", "--storage-driver=overlay2")
	d.must(poll(patience, func() error {
		if engine.Exited() {
			l.t.Fatalf("dockerd exited:\n%s", engine.Output())
		}
		if result := d.Try("docker", "version"); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	}))
	return d
}

// Docker runs the client, which must succeed, and returns its trimmed output.
func (d *Docker) Docker(args ...string) string {
	d.lab.t.Helper()
	return strings.TrimSpace(d.Run(append([]string{"docker"}, args...)...))
}

// ImportRoot makes an image of a root file system, from a tarball on the machine.
func (d *Docker) ImportRoot(tarPath, image string) {
	d.lab.t.Helper()
	d.runOnMachineFile(tarPath, "docker", "import", "-", image)
}
