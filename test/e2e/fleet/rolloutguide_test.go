//go:build lab

package fleet

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// A step is a block of commands. The next block, if it is text, is the end of their output.
var rolloutStepInGuide = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

// TestTheGuideToFleetUpgrades runs the commands of the guide, with shorter times. Both images hold the binary under test.
func TestTheGuideToFleetUpgrades(t *testing.T) {
	page, err := os.ReadFile(rig.RepoPath(t, "docs/guides/fleet-upgrades.md"))
	want.NoError(t, err)
	text := strings.NewReplacer("\n   ", "\n", "soak: 10m", "soak: 3s", "--timeout=1h", "--timeout=5m", "--timeout=24h", "--timeout=5m").
		Replace(string(page))
	steps := rolloutStepInGuide.FindAllStringSubmatch(text, -1)
	want.Equal(t, len(steps), 4)

	l := startRolloutLab(t, product.Binary(t), 2)
	former, target := "v"+upstream.Kubernetes(t).Minor(0)+".0", "version: "+l.version
	if former == l.version { // this minor version has no earlier patch
		target = "operatorImage: true"
	}
	l.installOperator(rolloutFormerImage)
	names := []string{"acme", "staging"}
	for _, name := range names {
		l.create(name, former, "")
	}
	for _, name := range names {
		l.connect(name).Kubectl("create", "configmap", "written-before")
	}
	l.Server.Run("mkdir", "/root/bin")
	programs := map[string]string{"nacelle": l.Binary, "kubectl": upstream.Kubectl(t), "helm": rig.RepoPath(t, ".tools/bin/helm")}
	for name, path := range programs {
		l.Server.Run("ln", "-s", path, "/root/bin/"+name)
	}

	for i, step := range steps {
		commands := regexp.MustCompile(`version: v\S+`).ReplaceAllLiteralString(step[1], target)
		result := l.Server.Shell(fmt.Sprintf("set -e\nexport PATH=/root/bin:$PATH KUBECONFIG=%s\ncd '%s'\n%s",
			rig.Kubeconfig, rig.RepoPath(t, "."), commands))
		l.Must(rig.Printed(result, step[2]))
		t.Log(result.Stdout)
		if i == 1 { // the dry run has changed nothing
			for _, name := range names {
				want.Equal(t, l.planes.Holds(name, api.Healthy).Spec.Version, former)
				want.Equal(t, l.Tenant("ncp-" + name).Pod(0).Spec.Containers[0].Image, rolloutFormerImage)
			}
		}
	}

	for _, name := range names {
		l.connect(name).Kubectl("get", "configmap", "written-before")
		want.Equal(t, l.Tenant("ncp-" + name).Pod(0).Spec.Containers[0].Image, rolloutNewImage)
		want.Equal(t, l.awaitReleased(name).Spec.Version, l.version)
	}
	l.Must(rig.Contains(l.InTenants("events", "--for=ncp/acme"), "RolloutRehearsing", "RolloutSoaking", "RolloutUpgraded"))
}

// awaitReleased waits until a rollout has left nothing on a tenant, and the tenant is healthy.
func (l *rolloutLab) awaitReleased(name string) (plane *api.NacelleControlPlane) {
	l.T.Helper()
	l.planes.Await("the rollout to release "+name, func() error {
		plane = l.planes.Holds(name, api.Healthy)
		if record, found := plane.Annotations["nacelle.io/taken-by"]; found {
			return fmt.Errorf("it has %s", record)
		}
		return nil
	})
	l.planes.Gone("ncp-"+name+"-rehearsal", &batchv1.Job{})
	return plane
}
