package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"
)

const (
	kubernetes        = "k8s.io/kubernetes"
	controllerRuntime = "sigs.k8s.io/controller-runtime"
)

// module is a parsed module file.
type module struct{ *modfile.File }

func readModule(path string) (module, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return module{}, err
	}
	file, err := modfile.Parse(path, text, nil)
	return module{file}, err
}

// upstreamModule returns the module file of a Kubernetes release.
func upstreamModule(version string) (module, error) {
	path, err := goCommand("", "list", "-m", "-f={{.GoMod}}", kubernetes+"@"+version)
	if err != nil {
		return module{}, err
	}
	return readModule(path)
}

// requires returns the version of a module that m requires, or "".
func (m module) requires(path string) string {
	for _, required := range m.Require {
		if required.Mod.Path == path {
			return required.Mod.Version
		}
	}
	return ""
}

func (m module) write(path string) error {
	m.SortBlocks()
	m.Cleanup()
	return os.WriteFile(path, modfile.Format(m.Syntax), 0o644)
}

// minorOf turns v1.37.3 into 1.37.
func minorOf(version string) string { return strings.TrimPrefix(semver.MajorMinor(version), "v") }

// stagingOf turns v1.37.3 into v0.37.3, the version at which that release publishes its staging modules.
func stagingOf(version string) string { return "v0" + strings.TrimPrefix(version, "v1") }

// goCommand runs the go command with the given toolchain, or with the installed one if that is "", and returns its output.
func goCommand(toolchain string, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "go", args...)
	if toolchain != "" {
		cmd.Env = append(os.Environ(), "GOTOOLCHAIN="+toolchain)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
