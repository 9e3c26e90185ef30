package operator

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const auditPolicy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: Metadata}]"

// world is a management cluster and another one.
type world struct {
	management, other *localserver.Server
	version           string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{management: localserver.New(t), other: localserver.New(t), version: upstream.Kubernetes(t).Version}
	for _, server := range []*localserver.Server{w.management, w.other} {
		server.Args = []string{"--apiserver-arg=audit-policy-file=" + server.WriteFile(t, "audit.yaml", auditPolicy),
			"--apiserver-arg=audit-log-path=" + server.Path("audit.log"), "--apiserver-arg=audit-log-maxsize=2000"}
		server.Launch(t)
	}
	w.management.AwaitReady(t)
	w.other.AwaitReady(t)
	root, err := toolcache.RepoRoot()
	want.NoError(t, err)
	w.management.Kubectl(t, "create", "--filename", filepath.Join(root, "deploy/charts/nacelle-operator/templates/crds")).OK(t)
	localserver.Eventually(t, "the CRDs", func() error {
		if result := w.management.Kubectl(t, "get", "ncp,ncpt,nacellehooks"); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	return w
}

// namespace makes one that enforces the restricted level of Pod Security.
func namespace(t *testing.T, server *localserver.Server, name string) *planes.View {
	t.Helper()
	view := planes.In(t, server.Config(t), name)
	view.Must("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}", name)
	return view
}

// process is a running operator.
type process struct {
	*exec.Cmd
	log string
}

// startOperator runs one until the test ends. A clean exit and a log without secrets are required of it.
func (w *world) startOperator(t *testing.T, args ...string) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "operator.log"))
	want.NoError(t, err)
	defer log.Close()
	p := &process{exec.Command(product.Operator(t), append([]string{"--kubeconfig", w.management.Kubeconfig(), "--image=example.test/nacelle:1", "--probe-interval=1s"}, args...)...), log.Name()}
	p.Env, p.Stdout, p.Stderr = []string{}, log, log
	want.NoError(t, p.Start())
	t.Cleanup(func() { p.stop(t) })
	return p
}

func (p *process) stop(t *testing.T) {
	t.Helper()
	if p.ProcessState != nil {
		return
	}
	want.NoError(t, p.Process.Signal(syscall.SIGTERM))
	err := p.Wait()
	log, _ := os.ReadFile(p.log)
	// These begin a JWT, and a PEM block in base64.
	if err != nil || bytes.Contains(log, []byte("eyJhbGci")) || bytes.Contains(log, []byte("LS0tLS1CRUdJTi")) || bytes.Contains(log, []byte("hunter2")) {
		t.Errorf("the operator ended with %v, or logged a secret", err)
	}
	if t.Failed() {
		t.Logf("the operator's log ends:\n%s", log[max(0, len(log)-4000):])
	}
}

// The subtests share two servers. Each has a namespace, and an operator that serves only that.
func TestOperator(t *testing.T) {
	w := newWorld(t)
	for name, test := range map[string]func(*world, *planes.View){
		"validation":       testValidation,
		"hosted":           testHosted,
		"hosted-refusals":  testHostedRefusals,
		"hosted-data":      testHostedData,
		"hosted-elsewhere": testHostedElsewhere,
		"new-operator":     testNewOperator,
		"pause":            testPause,
		"watch-filter":     testWatchFilter,
		"host":             testHost,
		"external":         testExternal,
		"kubeconfigs":      testBadKubeconfigs,
		"adopt":            testAdopt,
		"hooks":            testHooks,
		"hook-refusals":    testHookRefusals,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(w, namespace(t, w.management, name))
		})
	}
}

func (w *world) serve(v *planes.View, args ...string) *process {
	v.T.Helper()
	return w.startOperator(v.T, append(args, "--namespace="+v.Namespace)...)
}

func (w *world) othersKubeconfig(t *testing.T) []byte {
	t.Helper()
	text, err := os.ReadFile(w.other.Kubeconfig())
	want.NoError(t, err)
	return text
}

// external makes a control plane for the other cluster.
func (w *world) external(v *planes.View, name, more string) {
	v.T.Helper()
	v.PutKubeconfig("admin", w.othersKubeconfig(v.T))
	v.Set(name, "type: External, external: {kubeconfigSecret: {name: admin}}, %s", more)
}

// clientOf checks that a published Secret has the common form.
func clientOf(t *testing.T, secret *corev1.Secret) *kubernetes.Clientset {
	t.Helper()
	want.Equal(t, string(secret.Type), "cluster.x-k8s.io/secret")
	want.Equal(t, secret.Labels["cluster.x-k8s.io/cluster-name"], strings.TrimSuffix(secret.Name, "-kubeconfig"))
	_, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["in-cluster"])
	want.NoError(t, err)
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
	want.NoError(t, err)
	return localserver.Client(t, config)
}
