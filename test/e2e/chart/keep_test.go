//go:build lab

package chart

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
)

// TestATenantIsKeptUntilItIsPurged checks that a tenant's data and identity survive uninstalls, until the documented purge.
func TestATenantIsKeptUntilItIsPurged(t *testing.T) {
	h := rig.StartHosting(t, 1)
	tenant := h.Tenant("kept")
	install := append(tenant.AtNodePort(), "--set", "service.nodePort=30443,join.publish=true,join.ttl=10s")
	uninstall := func() {
		h.Helm("uninstall", "kept", "--namespace", rig.TenantNamespace, "--wait")
		h.InTenants("wait", "--for=delete", "pod/kept-0", "--timeout=170s")
	}
	awaitProtection := func(object string) {
		h.Eventually(object+" to be protected from Argo CD", func() error {
			return rig.Contains(h.InTenants("get", object, "-o", "jsonpath={.metadata.annotations}"),
				"Prune=false,Delete=false", "IgnoreExtraneous")
		})
	}
	tenant.Helm(append(install, "--set", "cluster.serviceAccountKeyType=rsa", "--wait")...)
	awaitProtection("secret/kept-identity")
	awaitProtection("pvc/data-kept-0")
	tenant.Connect()
	h.Must(rig.Contains(tenant.Kubectl("get", "--raw", "/openid/v1/jwks"), `"alg":"RS256"`))
	tenant.Kubectl("create", "secret", "generic", "treasure", "--from-literal=key=gold")
	identity, firstToken := tenant.Secret("identity", "identity.json"), tenant.Secret("join", "token")
	h.Must(rig.Contains(tenant.Secret("kubeconfig", "in-cluster"), "server: https://kept.tenants.svc:6443"))
	h.Must(rig.Printed(tenant.Nacelle(0, "server", "status"), ": healthy", "kept-0"))
	if keys := h.Worker.Shell("grep -rl 'PRIVATE KEY' /var/lib/volumes"); keys.ExitCode != 1 {
		t.Errorf("the volume holds a private key: %s", keys)
	}
	h.Eventually("the join token to roll", func() error {
		if tenant.Secret("join", "token") == firstToken {
			return errors.New("it is still the first")
		}
		return nil
	})

	h.InTenants("delete", "secret", "kept-identity")
	h.Eventually("the running sidecar to put the identity back", func() error {
		return rig.Contains(tenant.Secret("identity", "identity.json"), identity)
	})
	tenant.Helm("--set", "cluster.verbosity=1", "--wait")
	h.Helm("rollback", "kept", "--namespace", rig.TenantNamespace, "--wait")

	// A volume without its identity stops the start.
	uninstall()
	h.InTenants("delete", "secret", "kept-identity")
	tenant.Helm(install...)
	h.Eventually("the sidecar to explain", func() error {
		return rig.Printed(h.TryKubectl("--namespace", rig.TenantNamespace, "logs", "kept-0", "-c", "sidecar"),
			"Secret kept-identity is missing")
	})
	if tenant.Secret("identity", "identity.json") != "" {
		t.Fatal("a new identity was made for old data")
	}

	// As a backup of the hosting cluster would restore it, and under another user.
	uninstall()
	h.Server.WriteFile("/root/identity.json", []byte(identity), 0o600)
	h.InTenants("create", "secret", "generic", "kept-identity", "--from-file=/root/identity.json")
	h.InTenants("label", "secret", "kept-identity", "app.kubernetes.io/name=nacelle", "app.kubernetes.io/instance=kept")
	h.Must(rig.Contains(tenant.Helm(append(install, "--set", "runAsUser=4242,runAsGroup=4242,fsGroup=4242", "--wait")...),
		"same cluster again"))
	h.Eventually("the first kubeconfig to read the Secret", func() error {
		return rig.Printed(tenant.TryKubectl("get", "secret", "treasure", "-o", "go-template={{.data.key | base64decode}}"), "gold")
	})
	if tenant.Secret("identity", "identity.json") != identity {
		t.Error("the identity changed")
	}
	awaitProtection("secret/kept-identity") // it was made without the annotations, as earlier versions did

	// An identity without its data doesn't become an empty cluster.
	uninstall()
	h.InTenants("delete", "pvc", "data-kept-0")
	h.AddVolume()
	tenant.Helm(install...)
	h.Eventually("the server to explain", func() error {
		return rig.Printed(h.TryKubectl("--namespace", rig.TenantNamespace, "logs", "kept-0"), "its etcd data is missing")
	})

	h.Must(rig.Printed(h.Server.Shell(fmt.Sprintf("export KUBECONFIG=%s PATH=%s:%s:$PATH; %s",
		rig.Kubeconfig, rig.RepoPath(t, ".tools/bin"), filepath.Dir(upstream.Kubectl(t)), documentedPurge(t)))))
	h.Eventually("nothing to be left", func() error {
		if left := h.InTenants("get", "all,pvc,secrets,roles,networkpolicies", "-o", "name"); left != "" {
			return errors.New(left)
		}
		return nil
	})
}

// documentedPurge returns the manual's command, for this test's tenant.
func documentedPurge(t *testing.T) string {
	manual, err := os.ReadFile(rig.RepoPath(t, "docs/getting-started/helm.md"))
	for line := range strings.Lines(string(manual)) {
		if strings.Contains(line, "delete pvc,secret") {
			return strings.NewReplacer("NAMESPACE", rig.TenantNamespace, "NAME", "kept").Replace(line)
		}
	}
	t.Fatalf("docs/getting-started/helm.md has no purge command: %v", err)
	return ""
}
