package upstream

import (
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These are the versions whose mirrored functions Nacelle is known to fit. After an upgrade, TestWhatWeMirrorIsUnchanged shows
// how each function differs from them. Make Nacelle fit, and then record the new version here.
var (
	// The newest comes last. A minor version that isn't listed yet is compared with that one.
	reviewedKubernetes = []string{"v1.36.8", "v1.37.3", "v1.38.0-rc.0"}
	reviewedOthers     = map[string]string{etcdModule: "v3.7.4", clusterAPIModule: "v1.14.2"}
)

func TestWhatWeMirrorIsUnchanged(t *testing.T) {
	root, err := toolcache.RepoRoot()
	want.NoError(t, err)
	for ours, functions := range mirrored {
		if _, err := os.Stat(filepath.Join(root, "pkg", "internal", ours)); err != nil {
			t.Errorf("%v; if the file was moved or renamed, update its path in mirrored_test.go", err)
		}
		for _, function := range functions {
			reviewed, current := download(t, function.module+"@"+reviewedVersion(t, function.module)), download(t, function.module)
			before, now := function.code(t, reviewed), function.code(t, current)
			if now == "" {
				t.Errorf("%s/%s has no %s. Check that pkg/internal/%s still fits", function.module, function.file, function.name, ours)
			} else if !slices.Equal(strings.Fields(before), strings.Fields(now)) {
				t.Errorf("%s in %s/%s has changed (-%s +%s). Check that pkg/internal/%s still fits:\n%s",
					function.name, function.module, function.file, reviewed.Version, current.Version, ours, diff(t, before, now))
			}
		}
	}
}

// diff returns a unified diff that ignores indentation.
func diff(t *testing.T, before, now string) string {
	t.Helper()
	command := exec.Command("diff", "-u", "-w", "reviewed", "current")
	command.Dir = t.TempDir()
	want.NoError(t, os.WriteFile(filepath.Join(command.Dir, "reviewed"), []byte(before+"\n"), 0o600))
	want.NoError(t, os.WriteFile(filepath.Join(command.Dir, "current"), []byte(now+"\n"), 0o600))
	printed, err := command.Output()
	want.Error(t, err, "exit status 1") // the files differ
	return string(printed)
}

// reviewedVersion returns the version of a module to compare with.
func reviewedVersion(t *testing.T, module string) string {
	t.Helper()
	if version, ok := reviewedOthers[module]; ok {
		return version
	}
	var release string
	for _, release = range reviewedKubernetes {
		if strings.HasPrefix(release, "v"+Kubernetes(t).Minor(0)+".") {
			break
		}
	}
	switch module {
	case kubernetesModule:
		return release
	case openAPIModule:
		goMod, err := os.ReadFile(filepath.Join(download(t, kubernetesModule+"@"+release).Dir, "go.mod"))
		want.NoError(t, err)
		return string(regexp.MustCompile(openAPIModule + ` (\S+)`).FindSubmatch(goMod)[1])
	}
	return "v0" + strings.TrimPrefix(release, "v1") // a staging module
}

// downloaded saves asking the go command about the same module for each function.
var downloaded = map[string]Module{}

func download(t *testing.T, path string) Module {
	t.Helper()
	if _, known := downloaded[path]; !known {
		module, err := Download(path)
		want.NoError(t, err)
		downloaded[path] = module
	}
	return downloaded[path]
}

// code returns the function's code in a version of its module, without comments and empty lines, or "" if there is no such function.
func (f upstreamFunction) code(t *testing.T, module Module) string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, filepath.Join(module.Dir, f.file), nil, 0)
	if os.IsNotExist(err) {
		return ""
	}
	want.NoError(t, err)
	var code strings.Builder
	for _, declaration := range file.Decls {
		if declaredName(declaration) == f.name {
			want.NoError(t, printer.Fprint(&code, files, declaration))
		}
	}
	return regexp.MustCompile(`\n\s*\n`).ReplaceAllString(code.String(), "\n")
}

// declaredName returns the name of a function, a method or a single variable.
func declaredName(declaration ast.Decl) string {
	switch declaration := declaration.(type) {
	case *ast.FuncDecl:
		return declaration.Name.Name
	case *ast.GenDecl:
		if len(declaration.Specs) == 1 {
			if variable, ok := declaration.Specs[0].(*ast.ValueSpec); ok {
				return variable.Names[0].Name
			}
		}
	}
	return ""
}
