package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stagingVersion is the version at which Kubernetes requires its own staging modules, such as k8s.io/api.
const stagingVersion = "v0.0.0"

// choice is what a minor version's module file decides for itself. The rest follows from go.mod.
type choice struct {
	kubernetes        string
	controllerRuntime string
	// toolchain names a newer Go than go.mod's, such as go1.27.5, if that Kubernetes needs one.
	toolchain string
}

func choiceOf(m module) choice {
	chosen := choice{kubernetes: m.requires(kubernetes), controllerRuntime: m.requires(controllerRuntime)}
	if m.Toolchain != nil {
		chosen.toolchain = m.Toolchain.Name
	}
	return chosen
}

func (c choice) modFile() string { return filepath.Join("kubernetes", minorOf(c.kubernetes)+".mod") }

// otherMinors returns the choices of the minor versions other than go.mod's.
func otherMinors() ([]choice, error) {
	paths, err := filepath.Glob("kubernetes/*.mod")
	if err != nil {
		return nil, err
	}
	var choices []choice
	for _, path := range paths {
		m, err := readModule(path)
		if err != nil {
			return nil, err
		}
		choices = append(choices, choiceOf(m))
	}
	return choices, nil
}

func deriveAll() error {
	choices, err := otherMinors()
	if err != nil {
		return err
	}
	for _, chosen := range choices {
		if err := derive(chosen); err != nil {
			return err
		}
	}
	return writeVersionFiles()
}

// derive writes the module file and the sums of one minor version.
func derive(chosen choice) error {
	ours, err := readModule("go.mod")
	if err != nil {
		return err
	}
	if err := moveTo(ours, chosen); err != nil {
		return err
	}
	path := chosen.modFile()
	if err := ours.write(path); err != nil {
		return err
	}
	// -e, because tidy also reads the files of the other minor versions, which may import packages that this one lacks.
	if _, err := goCommand(chosen.toolchain, "mod", "tidy", "-e", "-modfile="+path); err != nil {
		return err
	}
	// The conformance suite is a test binary, whose imports tidy doesn't follow.
	if _, err := goCommand(chosen.toolchain, "list", "-mod=mod", "-modfile="+path, "-deps", "-test", kubernetes+"/test/e2e"); err != nil {
		return err
	}
	return stamp(path, chosen)
}

// moveTo changes ours to another Kubernetes release. A dependency that we have at the version that Kubernetes asks for moves
// with it. One that we hold at a newer version stays, and so does etcd, so that going back a minor version never downgrades it.
func moveTo(ours module, chosen choice) error {
	from, err := upstreamModule(ours.requires(kubernetes))
	if err != nil {
		return err
	}
	to, err := upstreamModule(chosen.kubernetes)
	if err != nil {
		return err
	}
	var problems []error
	for _, required := range slices.Clone(ours.Require) {
		path, theirs := required.Mod.Path, from.requires(required.Mod.Path)
		if strings.HasPrefix(path, "go.etcd.io/") || (theirs != required.Mod.Version && theirs != stagingVersion) {
			continue
		}
		if version := to.requires(path); version != "" {
			problems = append(problems, ours.AddRequire(path, version))
		} else if required.Indirect || theirs == stagingVersion {
			problems = append(problems, ours.DropRequire(path))
		}
	}
	for _, required := range to.Require {
		if required.Mod.Version == stagingVersion {
			problems = append(problems, ours.AddRequire(required.Mod.Path, stagingOf(chosen.kubernetes)))
		}
	}
	if chosen.toolchain != "" {
		problems = append(problems, ours.AddGoStmt(to.Go.Version), ours.AddToolchainStmt(chosen.toolchain))
	}
	return errors.Join(append(problems,
		ours.AddRequire(kubernetes, chosen.kubernetes), ours.AddRequire(controllerRuntime, chosen.controllerRuntime))...)
}

// stamp checks that no dependency has raised Kubernetes, and records in the file which go.mod it was derived from.
func stamp(path string, chosen choice) error {
	derived, err := readModule(path)
	if err != nil {
		return err
	}
	if got, want := derived.requires("k8s.io/client-go"), stagingOf(chosen.kubernetes); got != want {
		return fmt.Errorf("a dependency raises k8s.io/client-go in %s from %s to %s; `go mod graph -modfile=%s` shows which",
			path, want, got, path)
	}
	source, err := os.ReadFile("go.mod")
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	header := fmt.Sprintf("// Written by `make minors` from the go.mod with SHA-256 %x.\n\n", sha256.Sum256(source))
	return os.WriteFile(path, append([]byte(header), text...), 0o644)
}
