package upstreamflags

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// A server that is upgraded keeps its arguments, and would exit at every start if one were refused.
func TestArgumentsThatTheReleaseAcceptedPass(t *testing.T) {
	for component, warnings := range map[*Component]map[string]string{
		APIServer: {
			"enable-priority-and-fairness=false runtime-config=flowcontrol.apiserver.k8s.io/v1=false": "is off",
			"disable-admission-plugins=RuntimeClass runtime-config=node.k8s.io/v1=false":              "is off",
			"runtime-config=authentication.k8s.io/v1=false,authorization.k8s.io/v1=false":             "is off",
			"peer-advertise-port=7443":                    "it is ignored",
			"peer-advertise-ip=127.0.0.1":                 "it is ignored",
			"peer-ca-file=ca.crt":                         "it is ignored",
			"audit-log-path=- audit-log-batch-max-size=0": "unused",
			"audit-log-format=xml":                        "unused",
			"audit-webhook-mode=never":                    "unused",
			"authorization-webhook-version=v2":            "unused",
			"watch-cache=false watch-cache-sizes=pods":    "unused",
			"request-timeout=500ms":                       "time out",
			"etcd-healthcheck-timeout=50ms":               "time out",
			"etcd-compaction-interval=50ms":               "busy",
			"default-not-ready-toleration-seconds=-1":     "negative",
			"max-requests-inflight=100000000":             "",
			"goaway-chance=0.5 goaway-chance=0":           "",
		},
		ControllerManager: {
			"pvclaimbinder-sync-period=500ms":        "busy",
			"kube-api-qps=0.5":                       "very late",
			"kube-api-qps=-1 kube-api-burst=0":       "unused",
			"kube-api-content-type=application/yaml": "",
			"enable-garbage-collector=false":         "storage-version-migrator-controller is down",
			"concurrent-deployment-syncs=0":          "does nothing",
			"concurrent-job-syncs=20000":             "memory",
			"cluster-signing-duration=0":             "tight loop",
		},
		Scheduler: {"kube-api-qps=0.5": "very late", "kube-api-qps=-1 kube-api-burst=0": "unused", "config=f kube-api-burst=0": "unused"},
		Etcd: {
			"max-concurrent-streams=4":                 "it is ignored",
			"max-txn-ops=1":                            "transactions fail",
			"max-request-bytes=32768":                  "objects are refused",
			"election-timeout=10 heartbeat-interval=2": "new leaders",
			"metrics=all":                              "its default",
			"distributed-tracing-sampling-rate=-1":     "unused",
		},
	} {
		for line, warning := range warnings {
			t.Run(component.setting+" "+line, func(t *testing.T) {
				want.NoError(t, component.Check(parseArgs(t, line)))
				wantWarning(t, line, component.Warnings(parseArgs(t, line)), warning)
			})
		}
	}
	emulated := parseArgs(t, "emulated-version="+(cluster.EmbeddedMinor-1).String())
	want.NoError(t, CheckGates(parseArgs(t, "emulation-forward-compatible"), emulated, emulated))
}

func TestIgnoredValuesAreNotPassedOn(t *testing.T) {
	for line, wanted := range map[string]int{"max-concurrent-streams=4": 100, "max-concurrent-streams=8": 8} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		limit := flags.Int("max-concurrent-streams", 100, "")
		want.NoError(t, Etcd.Apply(flags, nil, parseArgs(t, line)))
		want.Equal(t, *limit, wanted)
	}
}
