package upstream

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

// Program is a Go program that tests build as a static executable.
type Program struct {
	// Name is the file's name in .tools/kubernetes-1.N. Each minor version has a folder, so that their tests can run side by side.
	Name string
	// Package is the import path of its main package.
	Package string
	// ModuleDir is a nested module to build in, relative to the repository.
	ModuleDir string
	// Variables are set at link time, each given as "importpath.name=value".
	Variables []string
	// TestBinary selects the package's test binary instead of a main package.
	TestBinary bool
}

// builds holds one build for each program name, so that a test process asks
// the go command about each program only once.
var builds = struct {
	sync.Mutex
	byName map[string]func() (string, error)
}{byName: map[string]func() (string, error){}}

// Path builds the program if it is out of date, and returns the path of the executable.
func (p Program) Path(t testing.TB) string {
	t.Helper()
	builds.Lock()
	build, ok := builds.byName[p.Name]
	if !ok {
		build = sync.OnceValues(p.build)
		builds.byName[p.Name] = build
	}
	builds.Unlock()

	path, err := build()
	if err != nil {
		t.Fatalf("build %s: %v", p.Name, err)
	}
	return path
}

// build runs the go command every time. That command knows every input, and links nothing when the existing file is up to date.
func (p Program) build() (string, error) {
	root, err := toolcache.RepoRoot()
	if err != nil {
		return "", err
	}
	embedded, err := kubernetes()
	if err != nil {
		return "", err
	}
	bin, err := toolcache.Dir("kubernetes-" + embedded.Minor(0))
	if err != nil {
		return "", err
	}
	path := filepath.Join(bin, p.Name)
	cmd := exec.Command("go", p.goArgs(path)...)
	cmd.Dir = root
	if p.ModuleDir != "" {
		cmd = toolcache.GoOutside(filepath.Join(root, p.ModuleDir), p.goArgs(path)...)
	}
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	return path, toolcache.Locked(path, func() error {
		_, err := toolcache.Output(cmd)
		return err
	})
}

// goArgs returns the go command's arguments. They use Nacelle's own compiler flags,
// because any others would compile Kubernetes a second time.
func (p Program) goArgs(output string) []string {
	args := []string{"build"}
	if p.TestBinary {
		args = []string{"test", "-c", "-vet=off"}
	}
	linkFlags := strings.Join(append([]string{"-s -w"}, p.Variables...), " -X ")
	return append(args, "-trimpath", "-buildvcs=false", "-ldflags", linkFlags, "-o", output, p.Package)
}
