//go:build lab && long

package upgrades

import (
	"fmt"
	"strings"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

const planeName = "acme"

// byOperator is a NacelleControlPlane with three replicas.
type byOperator struct {
	inPods
	planes *planes.View
}

// installByOperator installs the operator of the default minor version, with an image for each of the others.
func installByOperator(h *rig.Hosting, builds []build) *byOperator {
	args := []string{
		"install", "operator", rig.RepoPath(h.T, "deploy/charts/nacelle-operator"), "--namespace=nacelle-system", "--create-namespace",
		"--wait", "--timeout=170s", "--set=probeInterval=3s,image=" + imageOf(build{Minor: upstream.Kubernetes(h.T).Minor(0)}),
	}
	for _, b := range builds {
		args = append(args, "--set=tenantImages."+strings.ReplaceAll(b.Release, ".", `\.`)+"="+imageOf(b))
	}
	h.Helm(args...)
	o := &byOperator{inPods{Tenant: h.Tenant("ncp-" + planeName), count: 3}, planes.In(h.T, h.Config, rig.TenantNamespace)}
	o.set(builds[0], "1h")
	o.await(builds[0], builds[0].Minor)
	o.Host.WriteFile(o.KubeconfigPath, o.planes.Secret(planeName + "-kubeconfig").Data["value"], 0o600)
	o.API.Connect()
	return o
}

func (o *byOperator) runNewBinary(_, to build) {
	o.beforeChange()
	o.set(to, "1h")
}

func (o *byOperator) goBack(to build) { o.set(to, "1h") }

// raise ends the soak time. The operator then takes the second step by itself.
func (o *byOperator) raise(to build) {
	o.beforeChange()
	o.set(to, "1s")
}

func (o *byOperator) set(wanted build, soak string) {
	o.planes.Set(planeName,
		"type: Hosted, version: %s, replicas: %d, hosted: {service: {type: NodePort}, endpoint: %s, upgrade: {soak: %s}}",
		wanted.Release, o.count, o.Hosting.Worker.IP, soak)
}

// await also waits for status.version, from which Cluster API learns whether it may upgrade the workers.
func (o *byOperator) await(running build, served string) {
	o.inPods.await(running, served)
	wanted := running.Release
	if served != running.Minor {
		wanted = "v" + served + "." // with any patch
	}
	o.Eventually("status.version", func() error {
		var plane api.NacelleControlPlane
		err := o.planes.Read(planeName, &plane)
		if err == nil && !strings.HasPrefix(plane.Status.Version, wanted) {
			return fmt.Errorf("it is %s, want %s", plane.Status.Version, wanted)
		}
		return err
	})
}
