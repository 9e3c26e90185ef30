package operator

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

// world is two clusters: the management cluster that the operator watches, and another one for it to reach.
type world struct {
	management, other *localserver.Server
	version           string
}

// newWorld starts both clusters. othersArgs are further arguments of the other cluster's server.
func newWorld(t *testing.T, othersArgs ...string) *world {
	t.Helper()
	w := &world{management: localserver.New(t), other: localserver.New(t, othersArgs...), version: upstream.Kubernetes(t).Release()}
	for _, server := range []*localserver.Server{w.management, w.other} {
		server.Args = append(server.Args, "--apiserver-arg=audit-policy-file="+server.WriteFile(t, "audit.yaml", auditPolicy),
			"--apiserver-arg=audit-log-path="+server.Path("audit.log"), "--apiserver-arg=audit-log-maxsize=2000")
		server.Launch(t)
	}
	w.management.AwaitReady(t)
	w.other.AwaitReady(t)
	root, err := toolcache.RepoRoot()
	want.NoError(t, err)
	w.management.Kubectl(t, "create", "--filename", filepath.Join(root, "deploy/charts/nacelle-operator/templates/crds")).OK(t)
	localserver.Eventually(t, "the CRDs", func() error {
		result := w.management.Kubectl(t, "get", "ncp,ncpt,nacellehooks")
		if result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	return w
}

// namespace creates a namespace that enforces the restricted level of Pod Security.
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

// startOperator runs an operator until the test ends. The test fails unless it exits cleanly and logs no secret.
func (w *world) startOperator(t *testing.T, args ...string) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "operator.log"))
	want.NoError(t, err)
	defer log.Close()
	defaults := []string{"--kubeconfig", w.management.Kubeconfig(), "--image=example.test/nacelle:1", "--probe-interval=1s"}
	p := &process{exec.Command(product.Operator(t), append(defaults, args...)...), log.Name()}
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
	// These are the start of a JWT, the start of a PEM block in base64, and the tests' password.
	loggedSecret := regexp.MustCompile("eyJhbGci|LS0tLS1CRUdJTi|hunter2").Match(log)
	if err != nil || loggedSecret {
		t.Errorf("the operator ended with %v, or logged a secret", err)
	}
	if t.Failed() {
		t.Logf("the operator's log ends:\n%s", log[max(0, len(log)-4000):])
	}
}

// The subtests share two servers. Each has its own namespace, and an operator that manages only that namespace.
func TestOperator(t *testing.T) {
	w := newWorld(t)
	for name, test := range map[string]func(*world, *planes.View){
		"validation":         testValidation,
		"hosted":             testHosted,
		"hosted-refusals":    testHostedRefusals,
		"hosted-data":        testHostedData,
		"hosted-elsewhere":   testHostedElsewhere,
		"hosted-storage":     testHostedStorage,
		"hosted-growth":      testHostedGrowth,
		"hosted-settings":    testHostedSettings,
		"rollout-validation": testRolloutValidation,
		"rollout-refusals":   testRolloutRefusals,
		"hosted-report":      testUntrustedReport,
		"fleet-command":      testFleetCommand,
		"late-move":          testLateMove,
		"message":            testMessage,
		"host-after-upgrade": testHostAfterUpgrade,
		"new-operator":       testNewOperator,
		"paused-upgrade":     testPausedUpgrade,
		"pause":              testPause,
		"watch-filter":       testWatchFilter,
		"host":               testHost,
		"external":           testExternal,
		"kubeconfigs":        testBadKubeconfigs,
		"adopt":              testAdopt,
		"hooks":              testHooks,
		"hook-refusals":      testHookRefusals,
		"hook-selector":      testHookSelector,
		"hook-variables":     testHookVariables,
		"hosted-manifests":   testHostedManifests,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(w, namespace(t, w.management, name))
		})
	}
}

// serve starts an operator that manages only the view's namespace.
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

// external creates an External control plane for the other cluster. more holds additional fields of its spec.
func (w *world) external(v *planes.View, name, more string) {
	v.T.Helper()
	v.PutKubeconfig("admin", w.othersKubeconfig(v.T))
	v.Set(name, "type: External, external: {kubeconfigSecret: {name: admin}}, %s", more)
}

// clientOf checks that a published kubeconfig Secret has the form that Cluster API expects, and returns a client for it.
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
