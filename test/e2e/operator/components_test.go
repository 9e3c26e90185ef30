//go:build lab

package operator

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	clusterctlconfig "sigs.k8s.io/cluster-api/cmd/clusterctl/client/config"
	clusterctlrepository "sigs.k8s.io/cluster-api/cmd/clusterctl/client/repository"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/test/localserver"
	"github.com/nacelle-k8s/nacelle/test/planes"
	"github.com/nacelle-k8s/nacelle/test/product"
	"github.com/nacelle-k8s/nacelle/test/rig"
	"github.com/nacelle-k8s/nacelle/test/upstream"
	"github.com/nacelle-k8s/nacelle/test/upstream/toolcache"
	"github.com/nacelle-k8s/nacelle/test/want"
)

// providerNamespace is not the default, so that nothing can rely on that.
const providerNamespace = "providers"

// installComponents applies what clusterctl's library makes of the release, with more of clusterctl's configuration.
func installComponents(t *testing.T, server *localserver.Server, release, configuration string) {
	t.Helper()
	file := server.WriteFile(t, "clusterctl.yaml", fmt.Sprintf(
		"providers: [{name: nacelle, type: ControlPlaneProvider, url: %s/control-plane-components.yaml}]\n%s", release, configuration))
	settings, err := clusterctlconfig.New(t.Context(), file)
	want.NoError(t, err)
	known, err := settings.Providers().Get("nacelle", clusterctlv1.ControlPlaneProviderType)
	want.NoError(t, err)
	source, err := clusterctlrepository.New(t.Context(), known, settings)
	want.NoError(t, err)
	components, err := source.Components().Get(t.Context(), clusterctlrepository.ComponentsOptions{TargetNamespace: providerNamespace})
	want.NoError(t, err)
	text, err := components.Yaml()
	want.NoError(t, err)
	server.Kubectl(t, "apply", "--server-side", "--filename", server.WriteFile(t, "components.yaml", string(text))).OK(t)
	server.Kubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all").OK(t)
}

// awaitPod returns the pod of the operator's Deployment as it is now. With no node, it is never scheduled.
func awaitPod(t *testing.T, server *localserver.Server) (pod corev1.Pod) {
	t.Helper()
	own := planes.In(t, server.Config(t), providerNamespace)
	var deployment appsv1.Deployment
	own.Found("nacelle-operator", &deployment)
	template := deployment.Spec.Template.Spec
	own.Await("the operator's pod", func() error {
		var pods corev1.PodList
		if err := own.List(t.Context(), &pods); err != nil {
			return err
		}
		for _, pod = range pods.Items {
			if slices.Equal(pod.Spec.Containers[0].Args, template.Containers[0].Args) &&
				maps.Equal(pod.Spec.NodeSelector, template.NodeSelector) {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return pod
}

// runPod runs the operator as a local process, with its pod's arguments, variables and service account.
func runPod(t *testing.T, server *localserver.Server, pod corev1.Pod) (stop func()) {
	t.Helper()
	container := pod.Spec.Containers[0]

	kubeconfig, err := clientcmd.LoadFromFile(server.Kubeconfig())
	want.NoError(t, err)
	token := strings.TrimSpace(server.Kubectl(t, "--namespace", providerNamespace, "create", "token", "nacelle-operator").OK(t))
	kubeconfig.AuthInfos[kubeconfig.Contexts[kubeconfig.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	want.NoError(t, clientcmd.WriteToFile(*kubeconfig, server.Path("operator.kubeconfig")))

	operator := exec.Command(product.Operator(t), append(container.Args, "--kubeconfig="+server.Path("operator.kubeconfig"),
		"--leader-elect=false", "--health-listen=", "--metrics-listen=", "--probe-interval=1s")...)
	operator.Stderr = t.Output()
	fields := map[string]string{"metadata.namespace": pod.Namespace, "metadata.name": pod.Name}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = fields[from.FieldRef.FieldPath]
		}
		operator.Env = append(operator.Env, variable.Name+"="+variable.Value)
	}
	operator.Env = append(operator.Env, "XDG_CONFIG_HOME="+t.TempDir())
	want.NoError(t, operator.Start())
	stop = func() {
		if operator.ProcessState == nil {
			want.NoError(t, operator.Process.Signal(syscall.SIGTERM))
			want.NoError(t, operator.Wait())
		}
	}
	t.Cleanup(stop)
	return stop
}

// TestOperatorAsClusterctlInstallsIt runs the operator with the components that clusterctl makes of a release. The
// servers are on loopback and have no nodes, but the test needs the lab's Helm.
func TestOperatorAsClusterctlInstallsIt(t *testing.T) {
	t.Parallel()
	server, target, version := localserver.Start(t), localserver.Start(t), upstream.Kubernetes(t).Release()
	script := exec.Command(rig.RepoPath(t, "deploy/clusterctl/release.sh"), t.TempDir(), "example.test/public/nacelle:1")
	script.Env = append(os.Environ(), "PATH="+rig.RepoPath(t, ".tools/bin")+":"+os.Getenv("PATH"))
	release, err := toolcache.Output(script)
	want.NoError(t, err)
	const mirrored = "images: {all: {repository: example.test/mirror}}\n"
	const granted = "NACELLE_HOST_NAMESPACE: fleet\nNACELLE_HOST_CLUSTER_ROLE: cluster-admin"
	installComponents(t, server, release, mirrored+granted)
	first := awaitPod(t, server)
	// An operator of the first release, which `helm upgrade --reuse-values` keeps, has only this variable.
	imageVariable := corev1.EnvVar{Name: "NACELLE_IMAGE", Value: "example.test/public/nacelle:1"}
	want.Equal(t, slices.Contains(first.Spec.Containers[0].Env, imageVariable), true)
	// This simulates a rollout that gets stuck.
	installComponents(t, server, release, "images: {all: {repository: example.test/unreachable}}\n"+granted)
	stop := runPod(t, server, first)
	v := planes.In(t, server.Config(t), "fleet")
	v.Must("{apiVersion: v1, kind: Namespace, metadata: {name: fleet}}")

	t.Log("The kubeadm bootstrap provider can read control planes, whether clusterctl or cluster-api-operator installed it.")
	for namespace, answer := range map[string]string{
		"capi-kubeadm-bootstrap-system": "yes", "kubeadm-bootstrap-system": "yes", "fleet": "no",
	} {
		account := "--as=system:serviceaccount:" + namespace + ":capi-kubeadm-bootstrap-manager"
		want.Equal(t, strings.TrimSpace(server.Kubectl(t, "auth", "can-i", "get", "nacellecontrolplanes", account).Stdout), answer)
	}

	t.Log("Tenants get the image that the operator runs, which clusterctl has overridden.")
	v.Set("acme", "type: Hosted, version: %s", version)
	var pods appsv1.StatefulSet
	v.Found("ncp-acme", &pods)
	want.Equal(t, pods.Spec.Template.Spec.Containers[0].Image, "example.test/mirror/nacelle:1")

	t.Log("An upgrade without the variables keeps a Host control plane, though the operator may no longer bind its role.")
	v.Set("here", "type: Host, host: {clusterRole: cluster-admin}")
	v.Holds("here", api.Available)
	stop()
	installComponents(t, server, release, mirrored+"NACELLE_MOVE_NAMESPACE: fleet\nNACELLE_KUBEADM_BOOTSTRAP_NAMESPACE: capi")
	bound := server.Kubectl(t, "get", "clusterrolebinding/nacelle-kubeadm-bootstrap", "--output=jsonpath={.subjects[*].name}").OK(t)
	want.Equal(t, slices.Compact(strings.Fields(bound)), []string{"system:serviceaccount:capi:capi-kubeadm-bootstrap-manager"})
	own := planes.In(t, server.Config(t), providerNamespace)
	own.Must(`{apiVersion: v1, kind: Secret, metadata: {name: registry}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: "{}"}}`)
	own.Merge("nacelle-operator", &appsv1.Deployment{}, // as cluster-api-operator does
		"spec: {template: {spec: {imagePullSecrets: [{name: registry}], nodeSelector: {pool: system}, "+
			"tolerations: [{key: system, operator: Exists}]}}}")
	runPod(t, server, awaitPod(t, server))
	v.Set("here", "type: Host, host: {clusterRole: cluster-admin}, version: %s", version) // so that the next status is the new operator's
	v.Holds("here", api.Configured)
	v.Holds("here", api.Available)

	t.Log("A move's target gets an operator that can run where this one can.")
	kubeconfig, err := os.ReadFile(target.Kubeconfig())
	want.NoError(t, err)
	v.PutKubeconfig("target", kubeconfig)
	v.Must("%s", planes.MoveManifest("out", "target: {kubeconfigSecret: {name: target}}"))
	v.ExpectMove("out", api.MoveInstalling, "waiting for Deployment nacelle-system/nacelle-operator")
	there := planes.In(t, target.Config(t), "nacelle-system")
	var installed appsv1.Deployment
	there.Found("nacelle-operator", &installed)
	pod := installed.Spec.Template.Spec
	want.Equal(t, pod.Containers[0].Image, "example.test/mirror/nacelle:1")
	want.Equal(t, pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "registry"}})
	want.Equal(t, pod.NodeSelector, map[string]string{"pool": "system"})
	want.Equal(t, pod.Tolerations, []corev1.Toleration{{Key: "system", Operator: corev1.TolerationOpExists}})
	want.Equal(t, there.Secret("registry").Data, own.Secret("registry").Data)
}
