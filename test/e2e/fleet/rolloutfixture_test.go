//go:build lab

package fleet

import (
	"testing"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// These are the images before and after an upgrade, as the guide names them.
const (
	rolloutFormerImage = "registry.example.com/nacelle:v1"
	rolloutNewImage    = "registry.example.com/nacelle:v2"
)

// rolloutLab is a management cluster with one worker, which hosts the operator and the tenants.
type rolloutLab struct {
	*rig.Hosting
	planes *planes.View
	// version is the Kubernetes in rolloutNewImage.
	version string
}

// startRolloutLab starts the cluster. The former image holds the given binary, and the new one the binary under test.
func startRolloutLab(t *testing.T, formerBinary string, volumes int) *rolloutLab {
	t.Helper()
	c := rig.New(t)
	c.StartServer("--san", c.Server.IP.String())
	forWorkers := c.Images
	c.Images = append(c.Images, images.Product(t, rolloutNewImage, c.Binary, product.Operator(t)),
		images.Product(t, rolloutFormerImage, formerBinary, product.Operator(t)))
	l := &rolloutLab{
		Hosting: &rig.Hosting{Cluster: c, Worker: c.Join(c.Machine("host"))},
		planes:  planes.In(t, c.Config, rig.TenantNamespace), version: upstream.Kubernetes(t).Release(),
	}
	c.Images = forWorkers
	t.Cleanup(func() {
		if t.Failed() { // the lab keeps the output
			l.TryKubectl("get", "pods,events", "--all-namespaces")
			l.TryKubectl("get", "nacellerollouts,ncp", "--all-namespaces", "--output=yaml")
			l.Worker.Shell("cp -r /var/log/pods " + l.Lab.LogDir())
		}
	})
	l.Kubectl("create", "namespace", rig.TenantNamespace)
	l.Kubectl("label", "namespace", rig.TenantNamespace, "pod-security.kubernetes.io/enforce=restricted")
	for range volumes {
		l.AddVolume()
	}
	return l
}

func (l *rolloutLab) installOperator(image string, more ...string) {
	l.T.Helper()
	l.Helm(append([]string{
		"upgrade", "--install", "operator", rig.RepoPath(l.T, "deploy/charts/nacelle-operator"), "--namespace=nacelle-system",
		"--create-namespace", "--wait", "--timeout=170s", "--set=probeInterval=3s,image=" + image,
	}, more...)...)
}

// create creates a tenant. more holds additional fields of its spec.
func (l *rolloutLab) create(name, version, more string) {
	l.T.Helper()
	l.planes.Set(name, "type: Hosted, version: %s, hosted: {service: {type: NodePort}, endpoint: %s}, %s", version, l.Worker.IP, more)
}

// connect waits until a tenant is healthy, and returns its admin's view.
func (l *rolloutLab) connect(name string) *rig.API {
	l.T.Helper()
	l.planes.Holds(name, api.Healthy)
	tenant := &rig.API{T: l.T, Host: l.Server, KubeconfigPath: "/root/" + name + ".kubeconfig"}
	l.Server.WriteFile(tenant.KubeconfigPath, l.planes.Secret(name + "-kubeconfig").Data["value"], 0o600)
	tenant.Connect()
	return tenant
}
