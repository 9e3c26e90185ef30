// controller-runtime has no release for Kubernetes 1.38 yet, and its fake client doesn't compile with that.
//go:build !kubernetes1.38

package managementmove

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/version"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/chart"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
	"github.com/nacelle-k8s/nacelle/test/want"
)

const ownValues = `
image: example.test/nacelle:1
imagePullPolicy: Always
imagePullSecrets: [registry, missing, unrelated]
allowMove: [fleet]
allowRollout: [{from: fleet, to: "*"}]
extraRules: [{apiGroups: [example.test], resources: [widgets], verbs: [get]}]
kubeadmBootstrap: {namespace: providers}
resources: {requests: {memory: 512Mi}, limits: null}
runAsUser: null
podLabels: {team: platform}
podAnnotations: {sidecar.istio.io/inject: "false"}
priorityClassName: platform
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
`

var ownPod = client.ObjectKey{Namespace: "own", Name: "nacelle-operator-1"}

// installedSource returns a cluster in which the operator's chart is installed with ownValues, in the namespace "own".
func installedSource(t *testing.T) client.Client {
	operator, err := chart.Operator()
	want.NoError(t, err)
	values, err := yaml.YAMLToJSON([]byte(ownValues))
	want.NoError(t, err)
	objects, err := operator.Render(chart.Release{Name: "own", Namespace: "own", Service: "Helm"}, values)
	want.NoError(t, err)
	source := clusterWith(t,
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "own", Name: "registry", Labels: map[string]string{"app.kubernetes.io/instance": "own"},
			},
			Type: corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte("{}")},
		},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "own", Name: "unrelated"}})
	for _, object := range objects {
		want.NoError(t, source.Create(t.Context(), object))
	}
	var own appsv1.Deployment
	want.NoError(t, source.Get(t.Context(), client.ObjectKey{Namespace: "own", Name: "nacelle-operator"}, &own))
	pod := &corev1.Pod{ObjectMeta: own.Spec.Template.ObjectMeta, Spec: own.Spec.Template.Spec}
	pod.Namespace, pod.Name = ownPod.Namespace, ownPod.Name
	want.NoError(t, source.Create(t.Context(), pod))
	own.Labels = map[string]string{"app.kubernetes.io/name": "platform"} // as kustomize's commonLabels may
	want.NoError(t, source.Update(t.Context(), &own))
	return source
}

func installOperator(t *testing.T, source, there client.Client) (installed appsv1.Deployment) {
	t.Helper()
	s := scopeBetween(source, there)
	s.OwnPod = ownPod
	s.Operator.AllowRollout = []installation.RolloutGrant{{From: "fleet", To: "*"}, {From: "stays", To: "fleet"}}
	s.Operator.TenantImages = map[string]string{version.WithoutSuffix(version.Kubernetes): "example.test/nacelle:1"}
	want.NoError(t, s.ensureOperator(t.Context()))
	want.NoError(t, there.Get(t.Context(), client.ObjectKey{Namespace: release.Namespace, Name: "nacelle-operator"}, &installed))
	return installed
}

func TestTheTargetsOperatorIsLikeThisOne(t *testing.T) {
	source := installedSource(t)
	there := clusterWith(t, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "platform"}})
	installed := installOperator(t, source, there)
	var own appsv1.Deployment
	want.NoError(t, source.Get(t.Context(), client.ObjectKey{Namespace: "own", Name: "nacelle-operator"}, &own))
	want.Equal(t, installed.Spec.Template, own.Spec.Template)

	var ownRole, theirRole rbacv1.ClusterRole
	want.NoError(t, source.Get(t.Context(), client.ObjectKey{Name: "nacelle-operator"}, &ownRole))
	want.NoError(t, there.Get(t.Context(), client.ObjectKey{Name: "nacelle-operator"}, &theirRole))
	want.Equal(t, theirRole.Rules, ownRole.Rules)
	var bootstrap rbacv1.ClusterRoleBinding
	want.NoError(t, there.Get(t.Context(), client.ObjectKey{Name: "nacelle-kubeadm-bootstrap"}, &bootstrap))
	want.Equal(t, len(bootstrap.Subjects), 1)
	want.Equal(t, bootstrap.Subjects[0].Name, "system:serviceaccount:providers:capi-kubeadm-bootstrap-manager")

	var secrets corev1.SecretList
	want.NoError(t, there.List(t.Context(), &secrets))
	if len(secrets.Items) != 1 {
		t.Fatalf("the target has %d Secrets, want only the registry's login", len(secrets.Items))
	}
	want.Equal(t, string(secrets.Items[0].Data[corev1.DockerConfigJsonKey]), "{}")
	want.Equal(t, len(secrets.Items[0].Labels), 0)
}

// A move creates no Helm release. Helm can adopt the objects later only if every one of them has these marks.
func TestHelmCanAdoptTheTargetsOperator(t *testing.T) {
	var kinds []string
	there := interceptor.NewClient(clusterWith(t), interceptor.Funcs{
		Apply: func(ctx context.Context, cluster client.WithWatch, applied runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
			object := &unstructured.Unstructured{Object: applied.(runtime.Unstructured).UnstructuredContent()}
			kinds = append(kinds, object.GetKind())
			want.Equal(t, object.GetLabels()["app.kubernetes.io/managed-by"], "Helm")
			want.Equal(t, object.GetAnnotations()["meta.helm.sh/release-name"], "operator")
			want.Equal(t, object.GetAnnotations()["meta.helm.sh/release-namespace"], "nacelle-system")
			want.Equal(t, (&client.ApplyOptions{}).ApplyOptions(opts).FieldManager, "helm")
			return cluster.Apply(ctx, applied, opts...)
		},
	})
	installOperator(t, installedSource(t), there)
	want.Equal(t, kinds[0], "CustomResourceDefinition")
	want.Equal(t, kinds[len(kinds)-1], "Deployment")
}

func TestTheTargetsOperatorGoesWithoutAPriorityClassThatIsMissingThere(t *testing.T) {
	want.Equal(t, installOperator(t, installedSource(t), clusterWith(t)).Spec.Template.Spec.PriorityClassName, "")
}
