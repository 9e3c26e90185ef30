package controllers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/controlplane/rundir"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func TestSchedulerConfigIsCheckedBeforeTheStart(t *testing.T) {
	for settings, refusal := range map[string]string{
		"profiles: [{plugins: {score: {disabled: [{name: ImageLocality}]}}}]":                    "",
		"profiles: [{schedulerName: one}, {schedulerName: two}]":                                 "",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: NoSuch}]}}}]":                       `"NoSuch" does not exist`,
		"profiles: [{plugins: {filter: {enabled: [{name: ImageLocality}]}}}]":                    "does not extend FilterPlugin",
		"profiles: [{plugins: {bind: {disabled: [{name: '*'}]}}}]":                               "at least one bind plugin",
		"extenders: [{urlPrefix: 'https://a.test', filterVerb: f, tlsConfig: {caFile: absent}}]": "no such file",
		"clientConnection: {contentType: text/plain}":                                            "want one of",
		"clientConnection: {qps: 0.01}":                                                          "",
	} {
		t.Run(settings, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "scheduler.yaml")
			const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
			want.NoError(t, os.WriteFile(path, []byte(header+settings), 0o600))
			network := cluster.Network{}.WithDefaults()
			c, err := New(Config{Network: network, Run: rundir.Dir(dir), SchedulerArgs: config.Pairs("config", path)})
			want.NoError(t, err)
			want.Error(t, c.Validate(), refusal)
		})
	}
}
