//go:build lab

package chart

import (
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestRaisingTheSizeKeepsTheClaimTemplateAndThePods needs no worker. test/e2e/fleet has the tests in which volumes grow.
func TestRaisingTheSizeKeepsTheClaimTemplateAndThePods(t *testing.T) {
	c := rig.Start(t)
	helm := func(verb, name, values string) []string {
		return []string{verb, name, rig.RepoPath(t, chartDir), "--namespace=default", "--set=" + values}
	}
	// The generation rises with any change to the pods or the claim template.
	wantState := func(name, expected string) {
		t.Helper()
		want.Equal(t, c.Kubectl("get", "statefulset", name, `--output=jsonpath={.metadata.generation} `+
			`{.spec.volumeClaimTemplates[0].spec.resources.requests.storage} {.metadata.annotations.nacelle\.io/storage-size}`), expected)
	}

	t.Log("Helm finds the template's size itself, although the API spells it differently.")
	c.Helm(helm("install", "acme", "storage.size=1.5Gi")...)
	c.Helm(helm("upgrade", "acme", "storage.size=1.5Gi")...)
	wantState("acme", "1 1536Mi")
	for _, size := range []string{"4Gi", "10G"} {
		c.Helm(helm("upgrade", "acme", "storage.size="+size)...)
		wantState("acme", "1 1536Mi "+size)
	}
	c.Must(rig.Refused(c.TryHelm(helm("upgrade", "acme", "storage.size=1Gi")...), "is 1Gi, but the volumes have 1.5Gi and can't shrink"))
	c.Helm("rollback", "acme", "1", "--namespace=default")
	wantState("acme", "1 1536Mi")

	t.Log("`helm template` needs storage.initialSize.")
	apply := func(values string) error {
		c.Server.WriteFile("/tmp/chart.yaml", []byte(c.Helm(helm("template", "gitops", values)...)), 0o600)
		return rig.Printed(c.TryKubectl("apply", "-f", "/tmp/chart.yaml"))
	}
	c.Must(apply("storage.size=8Gi"))
	want.Error(t, apply("storage.size=16Gi"), `The StatefulSet "gitops" is invalid`)
	c.Must(apply("storage.size=16Gi,storage.initialSize=8Gi"))
	wantState("gitops", "1 8Gi 16Gi")
	acme("storage: {size: 4Gi, initialSize: 8Gi}").wantRefusal(t, "can't shrink")
}
