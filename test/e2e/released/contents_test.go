//go:build lab && long

package released

import (
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// contents is what a user put into a tenant under the release.
type contents struct {
	// API keeps the kubeconfig that the release published.
	*rig.API
	objects, token string
}

func fill(tenant *rig.API) contents {
	tenant.T.Helper()
	tenant.Kubectl("create", "secret", "generic", "kept", "--from-literal=key=from the release")
	tenant.Kubectl("create", "deployment", "kept", "--image", rig.BusyboxImage, "--replicas=0")
	tenant.Kubectl("create", "serviceaccount", "kept")
	c := contents{API: tenant, token: tenant.Kubectl("create", "token", "kept", "--duration=3h")}
	c.objects = c.describe()
	return c
}

func (c contents) describe() string {
	return c.Kubectl("get", "secret/kept", "deployment/kept", "serviceaccount/kept",
		"--output=jsonpath={range .items[*]}{.metadata.uid}{.spec}{.data}{end}")
}

// checkKept waits until the tenant runs the given version of Kubernetes, and checks its objects and credentials.
func (c contents) checkKept(kubernetes string) {
	c.T.Helper()
	c.Eventually("the release's kubeconfig to reach "+kubernetes, func() error {
		return rig.Printed(c.TryKubectl("get", "--raw=/version", "--request-timeout=5s"), `"gitVersion": "`+kubernetes+`"`)
	})
	want.Equal(c.T, c.describe(), c.objects)
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: written}, data: {by: " + kubernetes + "}}")
	c.Host.WriteFile("/tmp/review.yaml",
		[]byte("{apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: "+c.token+"}}"), 0o600)
	want.Equal(c.T, c.Kubectl("create", "-f", "/tmp/review.yaml", "--output=jsonpath={.status.user.username}"),
		"system:serviceaccount:default:kept")
}
