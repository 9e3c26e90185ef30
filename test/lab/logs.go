//go:build linux

package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const tailLines = 30

var unsafeInFileName = regexp.MustCompile(`[^\w.-]`)

// logDir is one lab's directory of logs.
type logDir struct {
	path string
	lock *os.File
}

// claimLogDir empties and locks the test's log directory. If another lab holds it, it adds a number.
func claimLogDir(repo, testName string) (*logDir, error) {
	parent := cmp.Or(os.Getenv("NACELLE_ARTIFACTS"), ".artifacts")
	if !filepath.IsAbs(parent) {
		parent = filepath.Join(repo, parent)
	}
	base := filepath.Join(parent, unsafeInFileName.ReplaceAllString(testName, "_"))
	for n, path := 2, base; ; n, path = n+1, fmt.Sprintf("%s-%d", base, n) {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return nil, err
		}
		lock, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			return &logDir{path: path, lock: lock}, removeContents(lock)
		}
		if err := lock.Close(); err != nil {
			return nil, err
		}
	}
}

func removeContents(dir *os.File) error {
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir.Name(), name)))
	}
	return err
}

func (d *logDir) open(name string) (*os.File, error) {
	path := filepath.Join(d.path, unsafeInFileName.ReplaceAllString(name, "_")+".log")
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

func (d *logDir) append(name, text string) error {
	file, err := d.open(name)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// release shows the logs of a failed test and removes those of a passed one.
func (d *logDir) release(t testing.TB) {
	var err error
	if t.Failed() {
		err = d.showTails(t)
	} else {
		err = os.RemoveAll(d.path)
	}
	if err := errors.Join(err, d.lock.Close()); err != nil {
		t.Errorf("lab: %v", err)
	}
}

func (d *logDir) showTails(t testing.TB) error {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".log" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(d.path, entry.Name()))
		if err != nil {
			return err
		}
		if len(text) > 0 {
			t.Logf("end of %s:\n%s", entry.Name(), tail(string(text)))
		}
	}
	t.Logf("full logs are in %s", d.path)
	return nil
}

func tail(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
