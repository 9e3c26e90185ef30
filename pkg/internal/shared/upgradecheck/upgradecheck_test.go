package upgradecheck

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func blockingIDs(report Report) (ids []string) {
	for _, finding := range report.Blocking() {
		ids = append(ids, finding.ID)
	}
	return ids
}

func TestNodes(t *testing.T) {
	for _, test := range []struct {
		served           cluster.Minor
		kubelet, runtime string
		wanted           []string
	}{
		{36, "v1.34.3", "containerd://1.7.24", nil},
		{37, "v1.34.3", "containerd://2.1.0", []string{"kubelet/n"}},
		{37, "v1.35.0", "containerd://1.7.24~ds1", []string{"runtime/n"}},
		{37, "v1.34.3+vendor", "containerd://v1.7.0", []string{"kubelet/n", "runtime/n"}},
		{37, "v1.37.3", "cri-o://1.37.0", nil},
		{37, "", "", nil},
	} {
		report, node := NewReport("v1.38.0", test.served), &corev1.Node{}
		node.Name, node.Status.NodeInfo = "n", corev1.NodeSystemInfo{KubeletVersion: test.kubelet, ContainerRuntimeVersion: test.runtime}
		report.CheckNode(node)
		want.Equal(t, blockingIDs(report), test.wanted)
	}
}

func TestWhatCanBeIgnored(t *testing.T) {
	now := time.Now()
	report := Report{Findings: []Finding{
		NewFinding(Flag, "a", ""), NewFinding(Runtime, "a", ""), NewFinding(Kubelet, "a", ""), NewFinding(Kubelet, "ab", ""),
		{ID: "api/quiet", LastCall: now.Add(-2 * time.Hour)}, {ID: "api/busy", LastCall: now}, {ID: "api/undated"},
	}}
	report.Ignore([]string{"flag", "flag/a", "runtime", "kubelet/a"}, time.Hour, now)
	want.Equal(t, blockingIDs(report), []string{"flag/a", "kubelet/ab", "api/busy", "api/undated"})
}

func TestTheNextBinaryJudgesTheFlags(t *testing.T) {
	report := NewReport("v"+(cluster.EmbeddedMinor-1).String()+".1", cluster.EmbeddedMinor-1)
	report.Flags = FlagsToJudge(
		config.Pairs("event-ttl", "1h", "oidc-client-id", "private", "gone", "private", "enable-admission-plugins", "AlwaysPullImages"),
		config.Pairs("controllers", "*,-gone"),
		config.Pairs("feature-gates", "Gone=true"))
	for _, flag := range report.Flags {
		want.Equal(t, flag.Value == "private", false)
	}
	report.JudgeFlags()
	want.Equal(t, blockingIDs(report), []string{"flag/gone", "flag/controllers", "flag/feature-gates"})
	want.Equal(t, strings.Contains(report.Text(), "unrecognized feature gate: Gone"), true)
}
