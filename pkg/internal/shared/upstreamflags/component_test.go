package upstreamflags

import (
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// parseArgs reads arguments that are separated by spaces.
func parseArgs(t *testing.T, line string) (args []config.Arg) {
	t.Helper()
	for _, word := range strings.Fields(line) {
		arg, err := config.ParseArg(word)
		want.NoError(t, err)
		args = append(args, arg)
	}
	return args
}

func TestCheck(t *testing.T) {
	for component, refusals := range map[*Component]map[string]string{
		APIServer: {
			"audit-log-maxag=3":                                                `unknown flag "audit-log-maxag"; check its spelling`,
			"node-monitor-period=5s":                                           "it belongs to --controller-manager-arg",
			"event-ttl=1d":                                                     "want a duration",
			"goaway-chance=0.5":                                                "from 0 to 0.02",
			"anonymous-auth=false":                                             "can't be set to anything but true",
			"anonymous-auth=1":                                                 "",
			"secure-port=443":                                                  "use --listen",
			"authorization-mode=RBAC,Node":                                     "",
			"authorization-mode=RBAC":                                          "keep both Node and RBAC",
			"authorization-mode=Node,RBAC,Webhok":                              `"Webhok" is unknown`,
			"authorization-mode=Node,RBAC,Webhook":                             "need each other",
			"oidc-client-id=kubernetes":                                        "need both",
			"enable-admission-plugins=PodSecurty":                              `"PodSecurty" is unknown`,
			"runtime-config=api/all=false":                                     "never gets ready without the API v1",
			"runtime-config=api/alpha=false":                                   "",
			"feature-gates=OpenAPIEnums=maybe":                                 "want OpenAPIEnums=true or",
			"feature-gates=kube:OpenAPIEnums=False":                            "",
			"feature-gates=ClientsAllowTLSCacheGC=false":                       "leave it on",
			"runtime-config=/v1/configmaps=false":                              "without v1/configmaps",
			"runtime-config=v1/componentstatuses=false":                        "without the API v1",
			"runtime-config=rbac.authorization.k8s.io/v1/roles=false":          "without rbac.authorization.k8s.io/v1/roles",
			"runtime-config=storage.k8s.io/v1/csidrivers=false":                "without storage.k8s.io/v1/csidrivers",
			"runtime-config=flowcontrol.apiserver.k8s.io/v1=false":             "without flowcontrol.apiserver.k8s.io/v1/flowschemas",
			"runtime-config=networking.k8s.io/v1/ingresses=false":              "",
			"audit-log-path=- audit-log-mode=batch audit-log-batch-max-size=0": "want a number from 1",
			"allow-metric-labels=":                                             "key=value",
			"allow-metric-labels=bad":                                          "key=value",
			"allow-metric-labels=a=b":                                          "allowListMapping",
			"tls-curve-preferences=":                                           "want the numbers of curves",
			"runtime-config=/v1/componentstatuses=false":                       "",
			"enable-admission-plugins=EventRateLimit":                          "needs its settings",
			"disabled-metrics=apiserver_request_total":                         "",
			"runtime-config=batch=true":                                        "want GROUP/VERSION",
			"cors-allowed-origins=example.com":                                 "the start and the end",
			"cors-allowed-origins=//example.com(:|$)":                          "",
			"strict-transport-security-directives=max-age":                     "want max-age=SECONDS",
			"disabled-metrics=a-b":                                             "disabledMetrics",
			"show-hidden-metrics-for-version=1.20":                             "showHiddenMetricsForVersion",
			"coordinated-leadership-renew-deadline=1m":                         "longer than the next",
			"emulated-version=1.20":                                            "want a version from",
			"min-compatibility-version=many":                                   "want a version from",
			"authorization-mode=Node authorization-mode=RBAC":                  "",
			"authorization-mode=Node,RBAC authorization-config=f":              "can't be combined",
		},
		ControllerManager: {
			"kube-api-burst=0":       "want at least 1",
			"concurrent-job-syncs=0": "want at least 1",
			"concurrent_rc_syncs=3":  "",
			"controllers=*,-ttl":     "",
			"controllers=*,-tll":     `"tll" is unknown`,
			"leader-elect":           "anything but false",
		},
		Scheduler: {"kube-api-burst=0": "want at least 1", "kube-api-qps=-1": ""},
		Etcd: {
			"heartbeat-interval=500":                       "at least 5 times",
			"heartbeat-interval=500 election-timeout=5000": "",
			"unsafe-no-fsync":                              "it can lose data",
		},
	} {
		for line, refusal := range refusals {
			t.Run(component.setting+" "+line, func(t *testing.T) {
				want.Error(t, component.Check(parseArgs(t, line)), refusal)
			})
		}
	}
}

func TestOwnValuesAreAccepted(t *testing.T) {
	table := APIServer.WithManagedValues(config.Pairs("secure-port", "7443"))
	want.NoError(t, table.Check(parseArgs(t, "secure-port=7443")))
	want.Error(t, table.Check(parseArgs(t, "secure-port=6443")), "use --listen")
	want.Error(t, APIServer.Check(parseArgs(t, "secure-port=7443")), "use --listen")
}

func TestAnotherVersionMayKnowOtherNames(t *testing.T) {
	want.NoError(t, APIServer.CheckForOtherVersion(parseArgs(t, "newer-flag=1 feature-gates=Newer=true enable-admission-plugins=Newer")))
	want.Error(t, APIServer.CheckForOtherVersion(parseArgs(t, "newer-flag=1 etcd-servers=https://etcd.test")), "etcd-servers can't be set")
}

func TestWarnings(t *testing.T) {
	for line, warning := range map[string]string{
		"event-ttl=1h allow-privileged=true":             "",
		"max-requests-inflight=1":                        "so few requests",
		"allow-privileged=false":                         "--apiserver-arg allow-privileged: the agent",
		"allow-privileged=false allow-privileged=true":   "",
		"authorization-mode=Node,RBAC,Webhook":           "",
		"authorization-mode=Node,Webhook,RBAC":           "can lock out",
		"etcd-compaction-interval=0":                     "nothing compacts",
		"runtime-config=batch/v1=false":                  "batch/v1 is off",
		"tls-cipher-suites=TLS_RSA_WITH_AES_128_CBC_SHA": "no ECDSA suite",
	} {
		wantWarning(t, line, APIServer.Warnings(parseArgs(t, line)), warning)
	}
}

func TestComponentsThatDisagreeGetAWarning(t *testing.T) {
	const gateConflict = "OpenAPIEnums is true here, but another component sets it to false"
	const versionConflict = "--controller-manager-arg: emulated-version is 1.35 here"
	// Each key holds the arguments of the API server, the controller-manager and the scheduler.
	for lines, warning := range map[[3]string]string{
		{"feature-gates=OpenAPIEnums=false", "", "feature-gates=OpenAPIEnums=false"}: "",
		{"feature-gates=OpenAPIEnums=true", "", "feature-gates=OpenAPIEnums=false"}:  gateConflict,
		{"emulated-version=kube=1.36", "emulated-version=1.36", ""}:                  "",
		{"", "emulated-version=1.35", "emulated-version=1.36"}:                       versionConflict,
		{"", "", "profiling=false"}:                                                  "use --apiserver-arg profiling=false",
		{"", "profiling=false", ""}:                                                  "use --apiserver-arg profiling=false",
		{"profiling=0", "profiling=false", "profiling=false"}:                        "",
		{"", "profiling=true", "contention-profiling=false"}:                         "",
		{"contention-profiling", "", "contention-profiling=false"}:                   "use --apiserver-arg contention-profiling=false",
	} {
		warnings := SharedWarnings(parseArgs(t, lines[0]), parseArgs(t, lines[1]), parseArgs(t, lines[2]))
		wantWarning(t, strings.Join(lines[:], " | "), warnings, warning)
	}
}

// wantWarning fails the test unless a warning contains text. If text is empty, there must be no warning.
func wantWarning(t *testing.T, line string, warnings []string, text string) {
	t.Helper()
	got := strings.Join(warnings, "\n")
	if !strings.Contains(got, text) || text == "" && got != "" {
		t.Errorf("%s: got %q, want %q", line, got, text)
	}
}

func TestFeaturesNeedWhatTheyDependOn(t *testing.T) {
	for line, refusal := range map[string]string{
		"": "",
		"feature-gates=WorkloadWithJob=true,GenericWorkload=false":             "WorkloadWithJob depends on GenericWorkload",
		"emulation-forward-compatible":                                         "needs an earlier version",
		"feature-gates=AllAlpha=true,GenericWorkload=false":                    "depends on GenericWorkload",
		"feature-gates=AllBeta=true":                                           "runtime-config=coordination.k8s.io/v1beta1=true",
		"feature-gates=AllBeta=true runtime-config=api/beta=true":              "",
		"feature-gates=AllBeta=false":                                          "",
		"feature-gates=AllAlpha=true,AllBeta=true runtime-config=api/all=true": "",
	} {
		t.Run(line, func(t *testing.T) { want.Error(t, CheckGates(parseArgs(t, line), nil, nil), refusal) })
	}
	apiServer, controllerManager := parseArgs(t, "feature-gates=GenericWorkload=true"), parseArgs(t, "feature-gates=WorkloadWithJob=true")
	want.NoError(t, CheckGates(apiServer, controllerManager, nil))
}
