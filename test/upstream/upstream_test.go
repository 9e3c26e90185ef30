//go:build lab

package upstream_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

func TestProgramsReportTheirRelease(t *testing.T) {
	release := upstream.Kubernetes(t).Version
	for _, program := range []struct {
		name  string
		build func(testing.TB) string
		args  []string
	}{
		{"kubectl", upstream.Kubectl, []string{"version", "--client"}},
		{"kubeadm", upstream.Kubeadm, []string{"version", "--output=short"}},
		{"kubelet", upstream.Kubelet, []string{"--version"}},
	} {
		t.Run(program.name, func(t *testing.T) {
			printed, err := toolcache.Output(exec.Command(program.build(t), program.args...))
			if err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(printed, release) {
				t.Errorf("printed %q, want %s in it", printed, release)
			}
		})
	}
}
