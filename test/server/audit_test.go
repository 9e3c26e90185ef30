package server

import (
	"path/filepath"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/localserver"
)

// auditPolicy drops the API server's own requests, as most policies do, and then picks users by name and by group.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: ["system:apiserver"]}
  - {level: Metadata, verbs: [create], namespaces: [default], users: [admin, "system:kube-scheduler"]}
  - {level: Metadata, verbs: [create], namespaces: [default], userGroups: ["system:serviceaccounts"]}
`

func TestEachControllerHasItsOwnIdentity(t *testing.T) {
	t.Parallel()
	s := localserver.New(t)
	s.Args = passed("apiserver-arg", "audit-policy-file="+s.WriteFile(t, "policy.yaml", auditPolicy),
		"audit-log-path="+s.Path("audit.log"))
	s.Start(t)
	createNode(t, s.Admin(t), "node-a")
	wantDeploymentScheduled(t, s.Admin(t), "web")
	s.Stop(t)

	type auditEvent struct {
		User      struct{ Username string }
		ObjectRef struct{ Resource, Subresource string }
	}
	creators := map[string]string{}
	for _, line := range lines(readFile(t, s.Path("audit.log"))) {
		event := decode[auditEvent](t, line)
		creators[filepath.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource)] = event.User.Username
	}
	for kind, want := range map[string]string{
		"deployments":     "admin",
		"replicasets":     "system:serviceaccount:kube-system:deployment-controller",
		"pods":            "system:serviceaccount:kube-system:replicaset-controller",
		"serviceaccounts": "system:serviceaccount:kube-system:service-account-controller",
		"pods/binding":    "system:kube-scheduler",
	} {
		if creators[kind] != want {
			t.Errorf("%s: made by %q, want %q", kind, creators[kind], want)
		}
	}
}
