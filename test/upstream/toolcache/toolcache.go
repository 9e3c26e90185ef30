// Package toolcache manages the repository's .tools folder, where tests keep
// what is slow to build. Test processes that run side by side share it.
package toolcache

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// RepoRoot returns the folder of the main module.
var RepoRoot = sync.OnceValues(func() (string, error) {
	goMod, err := Output(exec.Command("go", "env", "GOMOD"))
	if err != nil {
		return "", err
	}
	if goMod == "" || goMod == os.DevNull {
		return "", errors.New("the working directory is outside the repository")
	}
	return filepath.Dir(goMod), nil
})

// Dir returns a folder under .tools, and creates it if need be.
func Dir(name string) (string, error) {
	root, err := RepoRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, ".tools", name)
	return dir, os.MkdirAll(dir, 0o755)
}

// Locked runs work while it holds an exclusive lock for path, which other goroutines and processes respect.
// The kernel releases the lock if the process dies.
func Locked(path string, work func() error) (err error) {
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return work()
}

// GoOutside returns a go command that runs in dir, which is outside the main module. `make KUBERNETES=1.N` names a module file
// in GOFLAGS, and only the main module may use that.
func GoOutside(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOFLAGS=-trimpath -buildvcs=false")
	return cmd
}

// Output runs a command and returns what it printed, trimmed. A failure quotes
// the command and its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, stderr.String())
	}
	return strings.TrimSpace(string(stdout)), nil
}
