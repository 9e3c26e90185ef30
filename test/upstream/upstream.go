// Package upstream builds stock programs of Kubernetes and etcd for tests, at
// the versions in go.mod. It needs only the go command. Each function returns
// the path of an executable under .tools.
package upstream

import (
	"strings"
	"testing"
)

// Kubectl returns stock kubectl.
func Kubectl(t testing.TB) string {
	t.Helper()
	return kubernetesCommand(t, "kubectl")
}

// Kubeadm returns stock kubeadm.
func Kubeadm(t testing.TB) string {
	t.Helper()
	return kubernetesCommand(t, "kubeadm")
}

// Kubelet returns the stock kubelet.
func Kubelet(t testing.TB) string {
	t.Helper()
	return kubernetesCommand(t, "kubelet")
}

// APIServer returns stock kube-apiserver.
func APIServer(t testing.TB) string {
	t.Helper()
	return kubernetesCommand(t, "kube-apiserver")
}

// ControllerManager returns stock kube-controller-manager.
func ControllerManager(t testing.TB) string {
	t.Helper()
	return kubernetesCommand(t, "kube-controller-manager")
}

// Scheduler returns stock kube-scheduler.
func Scheduler(t testing.TB) string {
	t.Helper()
	return kubernetesCommand(t, "kube-scheduler")
}

// E2E returns the end-to-end suite, which holds the conformance tests.
func E2E(t testing.TB) string {
	t.Helper()
	return Program{Name: "e2e.test", Package: "k8s.io/kubernetes/test/e2e", Variables: releaseVariables(t), TestBinary: true}.Path(t)
}

// Ginkgo returns the runner that spreads E2E over several processes.
func Ginkgo(t testing.TB) string {
	t.Helper()
	return Program{Name: "ginkgo", Package: "github.com/onsi/ginkgo/v2/ginkgo"}.Path(t)
}

// Etcd returns the stock etcd server.
func Etcd(t testing.TB) string {
	t.Helper()
	return Program{Name: "etcd", Package: "go.etcd.io/etcd/server/v3"}.Path(t)
}

// SampleAPIServer returns upstream's example of an aggregated API server.
func SampleAPIServer(t testing.TB) string {
	t.Helper()
	return Program{Name: "sample-apiserver", Package: "k8s.io/sample-apiserver", Variables: releaseVariables(t)}.Path(t)
}

func kubernetesCommand(t testing.TB, name string) string {
	t.Helper()
	return Program{Name: name, Package: "k8s.io/kubernetes/cmd/" + name, Variables: releaseVariables(t)}.Path(t)
}

// releaseVariables returns the link-time variables that make a program report its release.
// Without them it reports v0.0.0, which fails every check of version skew.
func releaseVariables(t testing.TB) []string {
	t.Helper()
	version := Kubernetes(t).Version
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	minor, _, _ := strings.Cut(rest, ".")
	var variables []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		variables = append(variables,
			pkg+".gitVersion="+version,
			pkg+".gitMajor="+major,
			pkg+".gitMinor="+minor,
			pkg+".gitTreeState=clean",
		)
	}
	return variables
}
