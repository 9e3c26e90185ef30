//go:build lab

package operator

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// These tests have one binary. As renamedImage, set to serve the previous minor version, it stands for the former image.

// formerVersion returns the version from which the tests upgrade, and gives the operator an image for it.
func (m *management) formerVersion() (minor, full string) {
	minor = upstream.Kubernetes(m.T).Minor(-1)
	full = "v" + minor + ".0"
	m.installOperator(rig.TenantImage, "--set=tenantImages."+strings.ReplaceAll(full, ".", `\.`)+"="+renamedImage)
	return minor, full
}

// awaitServed waits until no upgrade or rollout is in progress, and the status has the version.
func (m *management) awaitServed(name, version string) {
	m.T.Helper()
	m.planes.Await("the status to say "+version, func() error {
		plane := m.planes.Expect(name, api.Upgrading, api.ReasonNotUpgrading)
		if plane.Status.Version != version || meta.IsStatusConditionTrue(plane.Status.Conditions, api.RollingOut) {
			return fmt.Errorf("it is %+v", plane.Status)
		}
		return nil
	})
}

// wantServing checks the minor version that a tenant's API really serves.
func wantServing(tenant *rig.API, minor string) {
	tenant.T.Helper()
	tenant.Eventually("the API to answer", func() error {
		info, err := tenant.Client.Discovery().ServerVersion()
		if err == nil {
			want.Equal(tenant.T, "1."+info.EmulationMinor, minor)
		}
		return err
	})
}

// addOldNode registers a node whose kubelet is too old for the embedded version.
func addOldNode(tenant *rig.API) {
	tenant.T.Helper()
	tenant.Apply("{apiVersion: v1, kind: Node, metadata: {name: old}}")
	tenant.Kubectl("patch", "node/old", "--subresource=status", "--type=merge",
		fmt.Sprintf(`--patch={"status": {"nodeInfo": {"kubeletVersion": "v%s.1"}}}`, upstream.Kubernetes(tenant.T).Minor(-4)))
}

func TestAChangeOfVersionTakesTwoSteps(t *testing.T) {
	m := startManagement(t, 1)
	minor, former := m.formerVersion()
	const spec = "type: Hosted, version: %s, hosted: {%s, %s}"
	m.planes.Set("acme", spec, former, m.atNodePort(), "kubernetesVersion: '"+minor+"'")
	m.planes.Holds("acme", api.Available)
	acme := m.connect("acme")
	addOldNode(acme)

	m.planes.Set("acme", spec, m.version, m.atNodePort(), "upgrade: {soak: 0s}")
	blocked := m.planes.Expect("acme", api.Upgrading, api.ReasonBlocked, "kubelet/old", "needs at least")
	want.Equal(t, blocked.Status.Versions, []api.VersionCount{{Version: former, Replicas: 1}})
	want.Equal(t, blocked.Status.WantedVersion, m.version)
	m.Must(rig.Contains(blocked.Status.Message, "kubelet/old"))
	m.Must(rig.Contains(m.replicas()[0], rig.TenantImage))
	wantServing(acme, minor)

	m.planes.Set("acme", spec, m.version, m.atNodePort(), "upgrade: {ignore: [kubelet/old]}")
	m.awaitServed("acme", m.version)
	wantServing(acme, upstream.Kubernetes(t).Minor(0))
	m.planes.ExpectEvents("acme", "Normal ReplacingImage", "Warning Blocked", "Normal RaisingVersion", "Normal VersionChanged")
	server := m.planes.Holds("acme", api.Healthy).Status.Server
	want.Equal(t, server.Nodes.Items, []api.NodeStatus{{Name: "old", Version: "v" + upstream.Kubernetes(t).Minor(-4) + ".1"}})
	for _, usage := range []api.Usage{server.Database, server.Volume, server.Memory} {
		if usage.UsedBytes <= 0 || usage.LimitBytes <= usage.UsedBytes {
			t.Errorf("a usage is missing from %+v", server)
		}
	}
	m.planes.Set("acme", spec, former, m.atNodePort(), "upgrade: {soak: 0s}")
	m.planes.Expect("acme", api.Configured, api.ReasonVersionSkew, "the way back is a restore")
}
