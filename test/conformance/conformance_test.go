//go:build lab && conformance

// Package conformance runs upstream's unmodified suite against two tunnelled
// workers behind one NAT: one joined by nacelle, and one by kubeadm.
package conformance

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacelle-k8s/nacelle/test/images"
	"github.com/nacelle-k8s/nacelle/test/lab"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
)

// slice lists the tests that CI runs: webhooks, DNS, Services and exec.
var slice = []string{
	"AdmissionWebhook .* should be able to deny pod and configmap creation",
	"AdmissionWebhook .* should mutate custom resource with different stored version",
	"AdmissionWebhook .* should be able to deny attaching pod",
	"CustomResourceConversionWebhook .* should be able to convert from CR v1 to CR v2",
	"DNS should provide DNS for services",
	"DNS should provide DNS for the cluster",
	"Services should be able to create a functioning NodePort service",
	"Services should serve multiport endpoints from pods",
	"Networking Granular Checks: Pods should function for intra-pod communication: udp",
	"HostPort validates that there is no conflict between pods with same hostPort",
	"Pods should support remote command execution over websockets",
	"Pods should support retrieving logs from the container over websockets",
	"Proxy version v1 should proxy through a service and a pod",
	"ServiceAccountIssuerDiscovery should support OIDC discovery",
	"API Server should have Endpoints and EndpointSlices pointing to API Server",
}

// TestConformance runs all of upstream's conformance tests, or those that match $FOCUS.
func TestConformance(t *testing.T) {
	focus := os.Getenv("FOCUS")
	ran := run(t, focus, images.Conformance(t))
	if all := len(listedTests(t)); focus == "" && ran != all {
		t.Errorf("%d tests ran, want %d", ran, all)
	}
}

// TestConformanceSlice runs the few conformance tests that are listed in slice.
func TestConformanceSlice(t *testing.T) {
	if ran := run(t, strings.Join(slice, "|"), images.ConformanceQuick(t)); ran != len(slice) {
		t.Errorf("%d tests ran, want the %d of the slice", ran, len(slice))
	}
}

// run runs the conformance tests that match focus, and returns how many ran.
func run(t *testing.T, focus string, suiteImages []images.Image) int {
	root, err := toolcache.RepoRoot()
	if err != nil {
		t.Fatal(err)
	}
	reports := filepath.Join(root, ".artifacts", "conformance", upstream.Kubernetes(t).Minor(0))
	ginkgo, suite, kubectl := upstream.Ginkgo(t), upstream.E2E(t), upstream.Kubectl(t)

	c := rig.Start(t, "--agent-image", rig.AgentImage)
	c.Must(os.RemoveAll(reports))
	c.Must(os.MkdirAll(reports, 0o755))
	c.Images = append(append(c.Images, c.BuildAgentImage()), suiteImages...)
	nat := c.Lab.NAT("nat")
	nat.AllowOnly(c.APIPort())
	c.Join(c.Machine("by-nacelle", lab.Behind(nat)))
	c.AwaitReady(c.JoinKubeadm(c.Machine("by-kubeadm", lab.Behind(nat))).NodeName)
	c.Kubectl("--namespace", "kube-system", "rollout", "status", "deployment/coredns")

	log, err := os.Create(filepath.Join(reports, "suite.log"))
	c.Must(err)
	defer log.Close()
	t.Logf("the suite's output and JUnit report go to %s", reports)
	// Ginkgo runs the tests marked Serial after the others, one at a time.
	command := c.Server.Command(t.Context(), ginkgo, "--no-color", "--timeout=5h", "--procs="+cmp.Or(os.Getenv("PROCS"), "8"),
		"--label-filter=Conformance", "--focus="+focus, suite, "--",
		"--provider=skeleton", "--kubeconfig="+rig.Kubeconfig, "--kubectl-path="+kubectl, "--report-dir="+reports, "--disable-log-dump")
	command.Stdout, command.Stderr = log, log
	suiteErr := command.Run()

	results, err := readResults(filepath.Join(reports, "junit_01.xml"))
	if err != nil {
		t.Fatalf("the suite (%v) left no report: %v", suiteErr, err)
	}
	results.judge(t)
	return len(results.passed) + len(results.failed)
}
