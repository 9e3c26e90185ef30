package upstreamflags

import (
	"embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// nameFiles has a folder for each minor version. Its files list the names that upstream knows, one per line.
// Tests compare each file with upstream, and rewrite it if NACELLE_TEST_UPDATE is set.
//
//go:embed names
var nameFiles embed.FS

var (
	admissionPluginNames = readNames("admission-plugins.txt")
	apiVersionNames      = readNames("api-versions.txt")
	controllerNames      = readNames("controllers.txt")
	// A locked feature gate is listed as NAME=VALUE.
	featureGateNames = readNames("feature-gates.txt")
	// Each line of this file is NAME STAGE DEFAULT, followed by the gates that the gate depends on.
	featureGateDefaults  = readNames("feature-gate-defaults.txt")
	etcdFeatureGateNames = readNames("etcd-feature-gates.txt")
)

// readNames returns a file of the embedded minor version. It is empty for a new minor version until the tests have written it.
func readNames(file string) string {
	names, _ := nameFiles.ReadFile(path.Join("names", cluster.EmbeddedMinor.String(), file))
	return string(names)
}

func isListed(names, name string) bool { return slices.Contains(strings.Fields(names), name) }

func checkAdmissionPluginNames(value string) error {
	for _, name := range splitList(value) {
		if !isListed(admissionPluginNames, name) {
			return fmt.Errorf("the plugin %q is unknown", name)
		}
	}
	return nil
}

func checkControllerNames(value string) error {
	for _, item := range splitList(value) {
		name := strings.TrimPrefix(item, "-")
		if item != "*" && !isListed(controllerNames, name) {
			return fmt.Errorf("the controller %q is unknown", name)
		}
	}
	return nil
}

// checkAPINames refuses unknown APIs in runtime-config, whose keys are GROUP/VERSION or GROUP/VERSION/RESOURCE.
func checkAPINames(value string) error {
	for _, item := range splitList(value) {
		key, _ := cutPair(item)
		parts := strings.Split(key, "/")
		isCoreOrAll := parts[0] == "v1" || parts[0] == "api" || parts[0] == ""
		if len(parts) >= 2 && !isCoreOrAll && !isListed(apiVersionNames, parts[0]+"/"+parts[1]) {
			return fmt.Errorf("the API %s/%s is unknown", parts[0], parts[1])
		}
	}
	return nil
}

// checkGateNames returns a check that refuses feature gates that are not in names, and values that are not booleans.
func checkGateNames(names string) func(string) error {
	return func(value string) error {
		for _, item := range splitList(value) {
			name, enabled := cutGate(item)
			if !isListed(names, name) && !isListed(names, name+"=true") && !isListed(names, name+"=false") {
				return fmt.Errorf("unrecognized feature gate: %s", name)
			}
			if _, err := strconv.ParseBool(enabled); err != nil {
				return fmt.Errorf("want %s=true or %[1]s=false", name)
			}
		}
		return nil
	}
}

// cutGate splits one item of feature-gates into its name and value. It drops a component prefix such as "kube:".
func cutGate(item string) (name, enabled string) {
	name, enabled = cutPair(item)
	if parsed, err := parseBool(enabled); err == nil {
		enabled = parsed
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, "kube:"), ":"), enabled
}

// checkLockedGates refuses to change a gate that upstream has locked. It checks nothing if a version is emulated,
// because the gate may not be locked in that version.
func checkLockedGates(given values) error {
	if given["emulated-version"] != "" {
		return nil
	}
	for _, item := range splitList(given["feature-gates"]) {
		name, enabled := cutGate(item)
		locked := strconv.FormatBool(enabled != "true")
		if isListed(featureGateNames, name+"="+locked) {
			return fmt.Errorf("feature-gates: %s is locked to %s in this version of Kubernetes; remove it", name, locked)
		}
	}
	return nil
}

// checkEmulatedVersion checks the bounds of emulated-version and min-compatibility-version, which are the same.
func checkEmulatedVersion(value string) error {
	for _, item := range splitList(value) {
		emulated, err := utilversion.Parse(strings.TrimPrefix(item, "kube="))
		if err != nil || emulated.Major() != 1 ||
			cluster.Minor(emulated.Minor()) > cluster.EmbeddedMinor || cluster.Minor(emulated.Minor()) < cluster.OldestMinor {
			return fmt.Errorf("want a version from %s to %s", cluster.OldestMinor, cluster.EmbeddedMinor)
		}
	}
	return nil
}

// emulatesOlderVersion reports whether emulated-version is given, and isn't this version of Kubernetes.
func emulatesOlderVersion(given values) bool {
	emulated, err := utilversion.Parse(strings.TrimPrefix(given["emulated-version"], "kube="))
	return err == nil && !emulated.EqualTo(utilversion.MustParseMajorMinor(version.Kubernetes))
}

// gateSettings parses feature-gates. If a gate is set more than once, the last setting wins.
func gateSettings(value string) values {
	gates := values{}
	for _, item := range splitList(value) {
		name, enabled := cutGate(item)
		gates[name] = enabled
	}
	return gates
}

// checkNeededGates refuses to turn off a feature gate that Nacelle's own code relies on.
func checkNeededGates(value string) error {
	const needed = "ClientsAllowTLSCacheGC"
	if gateSettings(value)[needed] == "false" {
		return errors.New("the server's connections to kubelets depend on " + needed + "; leave it on")
	}
	return nil
}
