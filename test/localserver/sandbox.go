// Package localserver runs the real nacelle binary on loopback, in a temporary
// directory and without privileges, for tests that need no worker.
package localserver

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/product"
)

// nobody runs the binary when the tests run as root, who never sees a permission error.
const nobody = 65534

// Sandbox is the home directory of the user who runs the binary.
type Sandbox struct {
	Dir string
	// Env is added to a bare environment, so that the developer's own settings don't reach the binary.
	Env []string
}

// NewSandbox makes a Sandbox that lasts as long as the test.
func NewSandbox(t testing.TB) *Sandbox {
	t.Helper()
	// The parent of t.TempDir is closed to other users.
	dir, err := os.MkdirTemp("", "nacelle-test-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	s := &Sandbox{Dir: dir}
	s.Own(t, dir)
	// The repository may be closed to that user too.
	if binary := product.Binary(t); os.Link(binary, s.Path("nacelle")) != nil {
		Must(t, copyProgram(binary, s.Path("nacelle")))
	}
	return s
}

func copyProgram(from, to string) error {
	// A child forked meanwhile would hold the file open for writing, and so keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}

// Path returns the place of name in the sandbox.
func (s *Sandbox) Path(name string) string { return filepath.Join(s.Dir, name) }

// WriteFile writes a file of the sandbox's user, and returns its path.
func (s *Sandbox) WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	Must(t, os.WriteFile(s.Path(name), []byte(content), 0o600))
	s.Own(t, s.Path(name))
	return s.Path(name)
}

// Own gives a file or a tree that the test has made to the sandbox's user.
func (s *Sandbox) Own(t testing.TB, root string) {
	t.Helper()
	if os.Geteuid() == 0 {
		Must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, nobody, nobody))
		}))
	}
}

func (s *Sandbox) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = s.Dir
	cmd.Env = append([]string{"HOME=" + s.Dir, "TMPDIR=" + s.Dir, "PATH=/usr/bin:/bin"}, s.Env...)
	cmd.SysProcAttr = dieWithParent()
	return cmd
}

func (s *Sandbox) nacelle(ctx context.Context, args ...string) *exec.Cmd {
	cmd := s.command(ctx, s.Path("nacelle"), args...)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Run runs nacelle to its end.
func (s *Sandbox) Run(t testing.TB, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	return run(ctx, t, s.nacelle(ctx, args...))
}

// Result is how a command ended.
type Result struct {
	Command        string
	Stdout, Stderr string
	ExitCode       int
}

func run(ctx context.Context, t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s did not finish: %v\n%s", cmd, err, stderr.String())
	}
	return Result{cmd.String(), stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// OK fails the test unless the command succeeded, and returns its standard output.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	if r.ExitCode != 0 {
		t.Fatalf("%s: exit code %d\n%s%s", r.Command, r.ExitCode, r.Stdout, r.Stderr)
	}
	return r.Stdout
}
