// Package flagstest checks that the tables in package upstreamflags match upstream's code. The tests of the packages
// that wrap the API server, the controllers and etcd use it.
package flagstest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/featuregate"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// samples holds values that distinguish the flag types: each type accepts a different subset.
var samples = []string{"many", "true", "100", "-1", "0.01", "30s", "5000000000", `a"b`}

// CheckTable fails the test unless table has a rule for exactly the given flags, and refuses every sample value that
// upstream can't parse. It changes the flags' values. onlyInProgram names flags that are in the table but not in flags,
// because upstream defines them in its main program instead of its library.
func CheckTable(t *testing.T, table *upstreamflags.Component, flags *pflag.FlagSet, onlyInProgram ...string) {
	t.Helper()
	unmatched := sets.New(table.Names()...).Delete(onlyInProgram...)
	flags.SetOutput(io.Discard)
	flags.VisitAll(func(flag *pflag.Flag) {
		if !unmatched.Has(flag.Name) {
			t.Errorf("upstream's flag %s (%s) has no rule; add it to its table in pkg/internal/shared/upstreamflags",
				flag.Name, flag.Value.Type())
		}
		unmatched.Delete(flag.Name)
		if table.Refuses(flag.Name) {
			return
		}
		for _, sample := range samples {
			if table.Check([]config.Arg{{Name: flag.Name, Value: sample}}) != nil {
				continue
			}
			if err := flag.Value.Set(sample); err != nil {
				t.Errorf("%s=%s passes the table, but upstream can't parse it as %s", flag.Name, sample, flag.Value.Type())
			}
		}
	})
	for _, name := range sets.List(unmatched) {
		t.Errorf("upstream no longer has %s; take it out of its table in pkg/internal/shared/upstreamflags", name)
	}
}

// CheckDefaults fails the test if table refuses upstream's default for a flag that users may set. except names the
// flags to skip, which are those that are only valid together with another flag.
func CheckDefaults(t *testing.T, table *upstreamflags.Component, flags *pflag.FlagSet, except ...string) {
	t.Helper()
	flags.VisitAll(func(flag *pflag.Flag) {
		value := strings.Trim(flag.DefValue, "[]")
		if value == "" || table.Refuses(flag.Name) || slices.Contains(except, flag.Name) {
			return
		}
		if err := table.Check([]config.Arg{{Name: flag.Name, Value: value}}); err != nil {
			t.Errorf("upstream's default is refused: %v", err)
		}
	})
}

// CheckNames fails the test unless the named file in upstreamflags/names lists exactly the given names. If
// NACELLE_TEST_UPDATE is set, it rewrites the file first.
func CheckNames(t *testing.T, file string, names []string) {
	t.Helper()
	path := filepath.Join(moduleRoot(t), "pkg", "internal", "shared", "upstreamflags", "names", cluster.EmbeddedMinor.String(), file)
	wanted := strings.Join(sets.List(sets.New(names...)), "\n") + "\n"
	if os.Getenv("NACELLE_TEST_UPDATE") != "" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(wanted), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != wanted {
		t.Errorf("%s differs from upstream's names (%v); run this test with NACELLE_TEST_UPDATE=1", path, err)
	}
}

// GateNames lists feature gates in the format of feature-gates.txt in upstreamflags/names.
func GateNames(gates featuregate.MutableFeatureGate) (names []string) {
	for name, spec := range gates.GetAll() {
		if spec.LockToDefault {
			names = append(names, fmt.Sprintf("%s=%t", name, spec.Default))
		} else {
			names = append(names, string(name))
		}
	}
	return names
}

// GateDefaults lists feature gates in the format of feature-gate-defaults.txt in upstreamflags/names.
func GateDefaults(gates featuregate.MutableFeatureGate) (lines []string) {
	dependencies := gates.Dependencies()
	for name, spec := range gates.GetAll() {
		line := fmt.Sprintf("%s %s %t", name, cmp.Or(string(spec.PreRelease), "GA"), spec.Default)
		for _, needed := range dependencies[name] {
			line += " " + string(needed)
		}
		lines = append(lines, line)
	}
	return lines
}

// moduleRoot returns the nearest directory with a go.mod, starting from the directory of the package under test.
func moduleRoot(t *testing.T) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("found no go.mod above the test's directory")
	return ""
}
