package bugreport

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upstreamflags"
)

// shownSettings lists the settings whose values a report shows, in addition to all that are true or false. Each is a number, a
// choice, or something that the cluster's admin can see anyway.
var shownSettings = []string{
	"endpoint", "san", "service-cidr", "pod-cidr", "cluster-domain", "kubernetes-version", "cert-lifetime", "service-account-key-type",
	"storage-quota", "storage-volume-size", "snapshot-interval", "snapshot-keep", "snapshot-space", "shutdown-delay", "image-mirror",
	"agent-image", "worker-upgrades", "worker-max-unavailable", "verbosity", "node-name", "node-ip", "node-taint", "cri-socket",
	"snapshot-verify-interval",
}

// hostSettings lists settings that can't hold a secret, but describe the host. A report doesn't list their values, and doesn't
// remove them from other text either, where a message would mean little without them.
var hostSettings = []string{
	"data-dir", "run-dir", "listen", "monitor-listen", "replica-host", "dial-directly", "ca-cert", "ca-key", "manifests",
	"worker-binary-dir", "snapshot-url", "snapshot-recipient", "s3-endpoint", "s3-region", "agent-image-pull-secret", "tenant",
	"node-port-host", "publish-join", "node-label",
}

// upstreamComponents maps each setting that passes flags on to their table. A worker's components have none.
var upstreamComponents = map[string]*upstreamflags.Component{
	"apiserver-arg": upstreamflags.APIServer, "controller-manager-arg": upstreamflags.ControllerManager,
	"scheduler-arg": upstreamflags.Scheduler, "etcd-arg": upstreamflags.Etcd, "kubelet-arg": nil, "kube-proxy-arg": nil,
}

// shownFlags lists the upstream flags that take text, but no secret.
var shownFlags = []string{
	"authorization-mode", "audit-log-format", "audit-log-mode", "audit-webhook-mode", "tls-min-version", "tls-cipher-suites",
	"feature-gates", "max-pods", "kube-reserved", "system-reserved", "eviction-hard", "eviction-soft", "cgroup-driver", "proxy-mode",
	"cloud-provider", "cpu-manager-policy", "logging-format",
}

// usualValues are common values of upstream's flags. They are no secret, and removing them would garble the metrics and the log.
var usualValues = []string{"true", "false", "kubernetes", "nacelle", "default", "kube-system", "groups", "email"}

var (
	// shownVariables lists the environment variables whose values a report shows.
	shownVariables = []string{"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK", "TZ"}
	// namedVariables lists the prefixes of those that it shows by name.
	namedVariables = []string{"AWS_", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
	// secretVariables lists parts of the names of variables whose values are removed from all text.
	secretVariables = []string{"KEY", "SECRET", "TOKEN", "PASS", "CREDENTIAL", "AUTH", "HTTP_PROXY", "HTTPS_PROXY"}
)

// Settings is a program's settings without the values that may be secret, and a Redactor for those values.
type Settings struct {
	Redactor
	// Text has a line for each setting and variable.
	Text string
}

// DescribeSettings sorts the values of the settings that a user gave, and of an environment such as os.Environ returns, into
// those that a report shows and those that it withholds.
func DescribeSettings(given []config.Arg, environment []string) *Settings {
	var s Settings
	var text strings.Builder
	for _, setting := range given {
		name, value := setting.Name, setting.Value
		shown := slices.Contains(shownSettings, name) || value == "true" || value == "false"
		if component, isUpstream := upstreamComponents[name]; isUpstream {
			if flag, err := config.ParseArg(value); err == nil {
				name, value, shown = name+"="+flag.Name, flag.Value, isShownFlag(component, flag)
			}
		}
		if !shown {
			if !slices.Contains(hostSettings, name) {
				s.add(value)
			}
			value = Withheld
		}
		fmt.Fprintf(&text, "--%s=%s\n", name, value)
	}
	for _, variable := range slices.Sorted(slices.Values(environment)) {
		name, value, _ := strings.Cut(variable, "=")
		upper := strings.ToUpper(name)
		isSecret := slices.ContainsFunc(secretVariables, func(part string) bool { return strings.Contains(upper, part) })
		if isSecret && !strings.HasPrefix(name, "NACELLE_") { // those are settings
			s.add(value)
		}
		if slices.Contains(shownVariables, name) {
			fmt.Fprintln(&text, variable)
		} else if slices.ContainsFunc(namedVariables, func(prefix string) bool { return strings.HasPrefix(upper, prefix) }) {
			fmt.Fprintf(&text, "%s=%s\n", name, Withheld)
		}
	}
	s.Text = text.String()
	return &s
}

func isShownFlag(component *upstreamflags.Component, flag config.Arg) bool {
	if slices.Contains(shownFlags, flag.Name) || slices.Contains(usualValues, flag.Value) {
		return true
	}
	if component != nil {
		return component.TakesNoFreeText(flag)
	}
	_, err := time.ParseDuration(flag.Value)
	return err == nil
}

// Versions returns a line with the versions of this binary.
func Versions() string {
	return fmt.Sprintf("nacelle %s (Kubernetes %s, %s, %s/%s)\n",
		version.Nacelle(), version.Kubernetes, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Machine describes this machine, without its name or addresses.
func Machine() string {
	text := fmt.Sprintf("CPUs: %d\n", runtime.NumCPU())
	for _, source := range []struct{ label, file, prefix string }{
		{"System", "/etc/os-release", "PRETTY_NAME="},
		{"Kernel", "/proc/sys/kernel/osrelease", ""},
		{"Memory", "/proc/meminfo", "MemTotal:"},
		{"Available memory", "/proc/meminfo", "MemAvailable:"},
		{"Load", "/proc/loadavg", ""},
	} {
		data, _ := os.ReadFile(source.file) // not every system has these
		for line := range strings.Lines(string(data)) {
			if value, found := strings.CutPrefix(line, source.prefix); found {
				text += fmt.Sprintf("%s: %s\n", source.label, strings.Trim(value, "\" \n"))
			}
		}
	}
	return text
}
