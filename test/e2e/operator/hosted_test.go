//go:build lab && long

package operator

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

func (m *management) awaitReplicas(count int32) {
	m.T.Helper()
	m.planes.Await("the replicas", func() error {
		var plane api.NacelleControlPlane
		if err := m.planes.Read("acme", &plane); err != nil {
			return err
		}
		if status := plane.Status; status.Replicas == nil || *status.ReadyReplicas != count || *status.UpToDateReplicas != count {
			return fmt.Errorf("the status is %+v", status.Conditions)
		}
		return planes.Has(&plane, api.RollingOut, "NotRollingOut")
	})
}

// TestUpgradesRollAndHalt checks that an upgrade replaces one pod at a time, and stops at a pod that can't start.
func TestUpgradesRollAndHalt(t *testing.T) {
	m := startManagement(t, 3)
	plane := &api.NacelleControlPlane{}
	m.planes.Set("acme", "type: Hosted, version: %s, hosted: {%s}", m.version, m.atNodePort())
	m.planes.Holds("acme", api.Available)
	acme := m.connect("acme")
	acme.Kubectl("create", "configmap", "kept")
	first := m.replicas()

	t.Log("A new operator with a new image restarts nothing, also when the tenant is scaled.")
	m.installOperator(renamedImage)
	m.Eventually("the old operator to end", func() error {
		if pods := strings.Fields(m.Kubectl("--namespace=nacelle-system", "get", "pods", "--output=name")); len(pods) != 1 {
			return fmt.Errorf("there are %v", pods)
		}
		return nil
	})
	m.InTenants("scale", "ncp/acme", "--replicas=3")
	m.awaitReplicas(3)
	before := m.replicas()
	want.Equal(t, before[0], first[0])
	m.Must(rig.Contains(before[2], rig.TenantImage))
	status := m.planes.Holds("acme", api.Healthy).Status
	want.Equal(t, []string{status.Image, status.WantedImage, status.WantedVersion}, []string{rig.TenantImage, renamedImage, m.version})
	want.Equal(t, status.UpdatePending, true)
	m.planes.ExpectEvents("acme", "Normal Available", "Normal UpdatePending")

	t.Log("An image that can't be pulled stops the upgrade at the first pod.")
	m.planes.Merge("acme", plane, "spec: {hosted: {image: lab.test/missing:1}}")
	m.planes.Expect("acme", api.RollingOut, api.RollingOut, "pod ncp-acme-2 can't get image lab.test/missing:1")
	m.planes.Holds("acme", api.Available)
	status = m.planes.Expect("acme", api.Healthy, api.ReasonUnhealthy, "only 2 of 3 members").Status
	want.Equal(t, []string{status.Image, status.WantedImage}, []string{rig.TenantImage, "lab.test/missing:1"})
	m.Eventually("a write with two replicas", func() error {
		return rig.Printed(acme.TryKubectl("annotate", "--overwrite", "configmap", "kept", "written=yes"))
	})
	want.Equal(t, m.replicas()[:2], before[:2])

	t.Log("Fixing the spec finishes it, with two replicas ready throughout.")
	m.planes.Merge("acme", plane, "spec: {hosted: {image: null}}")
	m.planes.Meanwhile = func() error {
		var pods corev1.PodList
		if err := m.planes.List(t.Context(), &pods); err != nil {
			return err
		}
		if running := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning
		}); len(running) < 2 {
			t.Errorf("only %d pods run", len(running))
		}
		return nil
	}
	m.awaitReplicas(3)
	m.planes.Meanwhile = nil
	for _, replica := range m.replicas() {
		m.Must(rig.Contains(replica, renamedImage))
	}
	status = m.planes.Holds("acme", api.Healthy).Status
	want.Equal(t, status.Image, renamedImage)
	want.Equal(t, status.UpdatePending, false)
	m.planes.ExpectEvents("acme", "Normal RollingOut", "Warning Unhealthy", "Normal Healthy", "Normal NotRollingOut")
	m.Eventually("the data", func() error { return rig.Printed(acme.TryKubectl("get", "configmap", "kept")) })

	t.Log("The status reports a version that differs from the image's.")
	m.planes.Merge("acme", plane, "spec: {version: "+m.version+"0, hosted: {image: "+renamedImage+"}}")
	want.Equal(t, m.planes.Expect("acme", api.Configured, "VersionMismatch", m.version).Status.Version, m.version)

	t.Log("The tenant outlives the operator.")
	m.Helm("uninstall", "operator", "--namespace=nacelle-system", "--wait")
	m.InTenants("get", "ncp/acme", "statefulset/ncp-acme")
	m.Eventually("the data", func() error { return rig.Printed(acme.TryKubectl("get", "configmap", "kept")) })
}

// TestCredentialsAndDataLast checks that the published kubeconfig is renewed in time, and that data survives a deletion.
func TestCredentialsAndDataLast(t *testing.T) {
	m := startClusterAPI(t, 1, "one")
	m.planes.Must(clusterManifest, "acme", "acme", "")
	const spec = "type: Hosted, version: %s, hosted: {cluster: {certLifetime: 1m}, %s, %s}"
	m.planes.Set("acme", spec, m.version, m.atNodePort(), "reuseData: false")
	m.planes.Holds("acme", api.Available)
	m.connect("acme").Kubectl("create", "configmap", "kept")

	t.Log("The published kubeconfig works for three lifetimes, and is replaced on the way.")
	last := m.planes.Secret("acme-kubeconfig").Data["value"]
	for began := time.Now(); time.Since(began) < 3*time.Minute; {
		m.planes.Await("a renewal", func() error {
			var secret corev1.Secret
			if err := m.planes.Read("acme-kubeconfig", &secret); err != nil || bytes.Equal(secret.Data["value"], last) {
				return fmt.Errorf("the Secret is as it was (%w)", err)
			}
			m.Server.WriteFile("/root/old.kubeconfig", last, 0o600)
			last = secret.Data["value"]
			return nil
		})
		old := rig.API{T: t, Host: m.Server, KubeconfigPath: "/root/old.kubeconfig"}
		old.Kubectl("get", "configmap", "kept") // so it was replaced before it expired
	}

	m.addWorkers("acme", 1, "")
	m.awaitMachines(1)

	t.Log("A rotation that the spec asks for revokes the admin, and the operator follows.")
	old := m.connect("acme")
	m.planes.Merge("acme", &api.NacelleControlPlane{}, "spec: {hosted: {rotate: {admin: 1}}}")
	m.Eventually("the old admin to be refused", func() error { return rig.Refused(old.TryKubectl("get", "configmaps"), "was revoked") })
	m.connect("acme")

	t.Log("Deletion keeps the data, which is used again only with reuseData.")
	m.deleteCluster("acme")
	m.planes.Set("acme", spec, m.version, m.atNodePort(), "reuseData: false")
	m.planes.Expect("acme", api.Available, "DataKept", "data-ncp-acme-0")
	m.planes.Set("acme", spec, m.version, m.atNodePort(), "reuseData: true")
	m.planes.Holds("acme", api.Available)
	m.connect("acme").Kubectl("get", "configmap", "kept")
}

// TestPodsInAnotherCluster runs a tenant in a separate hosting cluster, where the operator is only a namespace's
// admin. The management cluster has no node at all.
func TestPodsInAnotherCluster(t *testing.T) {
	m := startManagement(t, 1)
	far := m.startBareManagement("far")
	m.Kubectl("--namespace=default", "create", "serviceaccount", "far")
	m.InTenants("create", "rolebinding", "far", "--clusterrole=admin", "--serviceaccount=default:far")
	far.planes.PutKubeconfig("hosting", m.Server.ReadFile(accountKubeconfig(m.API, "default", "far")))
	far.planes.Must("%s", greeter)
	far.planes.Set("acme",
		"type: Hosted, version: %s, hosting: {kubeconfigSecret: {name: hosting}}, hosted: {deletionPolicy: Delete, %s}, "+
			"hooks: [{name: greeter, wait: true, variables: {greeting: from-afar}}]", m.version, m.atNodePort())
	far.planes.Holds("acme", api.Available)
	want.Equal(t, m.planes.Secret("acme-kubeconfig").Data, far.planes.Secret("acme-kubeconfig").Data)
	m.Must(rig.Contains(m.connect("acme").Kubectl("get", "namespace", "default", "--output=yaml"), "greeting: from-afar"))

	far.planes.Destroy("acme")
	m.Eventually("all that it made to go", func() error {
		return rig.Printed(m.TryKubectl("--namespace=tenants", "get", "secrets,persistentvolumeclaims,deployments,statefulsets,services"),
			"No resources found")
	})
}

func TestTheServedVersionRisesThroughTheSpec(t *testing.T) {
	m := startManagement(t, 1)
	embedded := utilversion.MustParse(m.version).Minor()
	serve := func(minor uint) {
		m.planes.Set("acme", `type: Hosted, version: %s, hosted: {kubernetesVersion: "1.%d", %s}`, m.version, minor, m.atNodePort())
	}
	awaitVersion := func(version string) {
		m.planes.Await("the status to say "+version, func() error {
			return rig.Contains(m.planes.Holds("acme", api.Available).Status.Version, version)
		})
		want.Equal(t, m.planes.Holds("acme", api.Configured).Status.WantedVersion, version)
	}
	serve(embedded - 2)
	awaitVersion(fmt.Sprintf("v1.%d.0", embedded-2))
	acme := m.connect("acme")
	acme.Kubectl("create", "configmap", "kept")

	before := m.replicas()
	serve(embedded)
	m.planes.Expect("acme", api.Configured, "VersionSkew", "one minor version at a time")
	want.Equal(t, m.replicas(), before)

	serve(embedded - 1)
	awaitVersion(fmt.Sprintf("v1.%d.0", embedded-1))
	serve(embedded)
	awaitVersion(m.version)
	m.Eventually("the data", func() error { return rig.Printed(acme.TryKubectl("get", "configmap", "kept")) })
}
