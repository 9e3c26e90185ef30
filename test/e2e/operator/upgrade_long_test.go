//go:build lab && long

package operator

import (
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/removedapi"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// TestAnUpgradeGoesBackAndSurvivesKills kills the operator and a server in each phase, while a client writes.
func TestAnUpgradeGoesBackAndSurvivesKills(t *testing.T) {
	m := startManagement(t, 3)
	minor, former := m.formerVersion()
	removed := removedapi.Latest(t)
	set := func(version, more string) {
		m.planes.Set("acme", "type: Hosted, version: %s, replicas: 3, hosted: {%s, extraArgs: {apiserver: [runtime-config=%s=true]}, %s}",
			version, m.atNodePort(), removed.GroupVersion, more)
	}
	kill := func() {
		m.Kubectl("--namespace=nacelle-system", "delete", "pods", "--all", "--force", "--grace-period=0")
		m.Eventually("a server to be killed", func() error {
			return rig.Printed(m.Tenant("ncp-acme").Signal(0, "server", syscall.SIGKILL))
		})
	}
	wantImage := func(image string) {
		for _, replica := range m.replicas() {
			m.Must(rig.Contains(replica, image))
		}
	}
	set(former, "kubernetesVersion: '"+minor+"'")
	m.awaitReplicas(3)
	acme := m.connect("acme")
	address := strings.TrimPrefix(acme.Config.Host, "https://")
	writers := startWriters(acme, "", address)
	writers.awaitWrite(address)

	t.Log("The first step, which waits for the soak.")
	set(m.version, "upgrade: {soak: 1h}")
	m.planes.Expect("acme", api.Upgrading, api.ReasonReplacingImage)
	kill()
	soaking := m.planes.Expect("acme", api.Upgrading, api.ReasonSoaking, "serves Kubernetes "+minor+" until")
	want.Equal(t, soaking.Status.Version, former)
	wantImage(rig.TenantImage)
	wantServing(acme, minor)
	writers.awaitWrite(address)

	t.Log("The soak keeps its end through kills.")
	kill()
	set(m.version, "upgrade: {soak: 60m}") // so that the next status is the new operator's
	sameEnd := meta.FindStatusCondition(soaking.Status.Conditions, api.Upgrading).Message
	m.planes.Expect("acme", api.Upgrading, api.ReasonSoaking, sameEnd)

	t.Log("The former version goes back.")
	set(former, "upgrade: {soak: 1h}")
	m.awaitServed("acme", former)
	wantImage(renamedImage)
	wantServing(acme, minor)

	t.Log("What was called before the first step blocks the second, whichever replica served it.")
	findings := []string{"kubelet/old"}
	addOldNode(acme)
	if removed.Offset == 0 { // not every minor version removes an API
		acme.Kubectl("get", "--raw", removed.Path())
		findings = append(findings, removed.FindingID())
	}
	set(m.version, "upgrade: {soak: 5s}")
	m.planes.Expect("acme", api.Upgrading, api.ReasonReplacingImage)
	m.planes.Expect("acme", api.Upgrading, api.ReasonBlocked, findings...)
	set(m.version, "upgrade: {soak: 5s, apiCallWindow: 5s}")
	m.planes.Expect("acme", api.Upgrading, api.ReasonBlocked, "ignore: kubelet/old. ")
	wantServing(acme, minor)

	t.Log("The second step begins by itself once the findings are gone.")
	acme.Kubectl("delete", "node", "old")
	want.Equal(t, m.planes.Expect("acme", api.Upgrading, api.ReasonRaisingVersion).Status.Version, former)
	kill()
	m.awaitServed("acme", m.version)
	wantServing(acme, upstream.Kubernetes(t).Minor(0))
	writers.finish(address)

	t.Log("The end of the upgrade replaces no pod.")
	done := m.replicas()
	set(m.version, "upgrade: {soak: 0s}")
	m.awaitServed("acme", m.version)
	want.Equal(t, m.replicas(), done)
}

// TestClusterAPIUpgradesWorkersAfterTheSecondStep changes the version in a Cluster's topology.
func TestClusterAPIUpgradesWorkersAfterTheSecondStep(t *testing.T) {
	m := startClusterAPI(t, 1)
	minor, former := m.formerVersion()
	workersVersion := func() string {
		var deployments clusterv1.MachineDeploymentList
		m.Must(m.planes.List(t.Context(), &deployments))
		if len(deployments.Items) == 0 {
			return ""
		}
		return deployments.Items[0].Spec.Template.Spec.Version
	}
	m.planes.Must(workerTemplates, "pod", "")
	m.planes.Must(clusterClass, m.atNodePort()+", kubernetesVersion: '"+minor+"'")
	m.planes.Must(classyCluster, former, 0)
	name := awaitProvisioned(m.planes, "classy").Spec.ControlPlaneRef.Name
	m.planes.Must(clusterClass, m.atNodePort()+", upgrade: {soak: 1h}")
	m.planes.Await("the template to reach the control plane", func() error {
		return rig.Contains(string(m.planes.Holds(name, api.Available).Spec.Hosted.Upgrade.Soak), "1h")
	})
	m.awaitServed(name, former)

	m.planes.Meanwhile = func() error {
		workers, plane := workersVersion(), &api.NacelleControlPlane{}
		err := m.planes.Read(name, plane)
		if err == nil && workers == m.version && plane.Status.Version != m.version {
			t.Fatalf("the workers are at %s while the control plane says %+v", workers, plane.Status)
		}
		return err
	}
	m.planes.Must(classyCluster, m.version, 0)
	m.planes.Expect(name, api.Upgrading, api.ReasonSoaking)

	t.Log("The way back that the manual gives. Cluster API passes on no version while the control plane is upgrading.")
	m.InTenants("annotate", "cluster/classy", clusterv1.ClusterTopologyUnsafeUpdateVersionAnnotation+"=")
	m.planes.Must(classyCluster, former, 0)
	m.planes.Merge(name, &api.NacelleControlPlane{}, "spec: {version: "+former+"}")
	m.awaitServed(name, former)
	m.InTenants("annotate", "cluster/classy", clusterv1.ClusterTopologyUnsafeUpdateVersionAnnotation+"-")

	m.planes.Must(classyCluster, m.version, 0)
	m.planes.Expect(name, api.Upgrading, api.ReasonSoaking)
	m.planes.Must(clusterClass, m.atNodePort()+", upgrade: {soak: 1s}")
	m.planes.Expect(name, api.Upgrading, api.ReasonRaisingVersion)
	want.Equal(t, workersVersion(), former)
	m.planes.Await("the workers to follow", func() error { return rig.Contains(workersVersion(), m.version) })
	wantServing(m.connect("classy"), upstream.Kubernetes(t).Minor(0))
}
