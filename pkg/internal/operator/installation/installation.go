// Package installation finds out how the operator was installed: its image, and the chart values that a management move
// needs to install a similar operator. It reads the operator's live pod and Deployment, because tools other than Helm
// may have changed them after the chart was rendered.
package installation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// podVariable is the environment variable that identifies the operator's container, even if a tool has changed its
	// name and labels.
	podVariable = "NACELLE_OWN_POD"
	// valuesAnnotation on the Deployment holds, as JSON, the chart values that can't be read from the pod.
	valuesAnnotation = "nacelle.io/values"
)

// Labels select the operator's Deployment.
var Labels = client.MatchingLabels{"app.kubernetes.io/name": "nacelle-operator"}

// Values holds the values of the operator's chart that a NacelleMove passes to its target. An empty field keeps the
// chart's default.
type Values struct {
	Image            string            `json:"image"`
	ImagePullPolicy  corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	ImagePullSecrets []string          `json:"imagePullSecrets,omitempty"`
	TenantImages     map[string]string `json:"tenantImages,omitempty"`

	AllowMove        []string            `json:"allowMove,omitempty"`
	AllowRollout     []RolloutGrant      `json:"allowRollout,omitempty"`
	ExtraRules       []rbacv1.PolicyRule `json:"extraRules,omitempty"`
	KubeadmBootstrap Account             `json:"kubeadmBootstrap,omitzero"`

	ProbeInterval string `json:"probeInterval,omitempty"`
	TokenRenewal  string `json:"tokenRenewal,omitempty"`
	Verbosity     int    `json:"verbosity,omitempty"`

	// Resources is set on the Deployment after rendering. As a chart value it would be merged with the defaults, which
	// would bring back a limit that the user removed.
	Resources *corev1.ResourceRequirements `json:"-"`
	// RunAsUser is a number, or null where the platform assigns the user.
	RunAsUser         json.RawMessage     `json:"runAsUser,omitempty"`
	PodLabels         map[string]string   `json:"podLabels,omitempty"`
	PodAnnotations    map[string]string   `json:"podAnnotations,omitempty"`
	PriorityClassName string              `json:"priorityClassName,omitempty"`
	NodeSelector      map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration `json:"tolerations,omitempty"`
	Affinity          *corev1.Affinity    `json:"affinity,omitempty"`
}

// RolloutGrant lets the NacelleRollouts of one namespace upgrade the control planes of another, or with "*" of all.
type RolloutGrant struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Account names a service account.
type Account struct {
	Namespace      string `json:"namespace"`
	ServiceAccount string `json:"serviceAccount"`
}

// Installation describes the running operator, starting from its pod.
type Installation struct {
	cluster   client.Reader
	pod       corev1.Pod
	container corev1.Container
}

// Find reads the operator's pod.
func Find(ctx context.Context, cluster client.Reader, pod client.ObjectKey) (*Installation, error) {
	own := &Installation{cluster: cluster}
	if err := cluster.Get(ctx, pod, &own.pod); err != nil {
		return nil, err
	}
	container, found := operatorContainer(own.pod.Spec)
	if !found {
		return nil, fmt.Errorf("pod %s has no container with the variable %s", pod, podVariable)
	}
	own.container = container
	return own, nil
}

func operatorContainer(pod corev1.PodSpec) (container corev1.Container, found bool) {
	for _, container := range pod.Containers {
		if slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == podVariable }) {
			return container, true
		}
	}
	return corev1.Container{}, false
}

// Image returns the image that the operator's pod runs. During a rollout, the Deployment may name another.
func (i *Installation) Image() string { return i.container.Image }

// HasImageFlag reports whether the operator was started with --image, which names the tenants' image. The chart doesn't
// set that flag.
func (i *Installation) HasImageFlag() bool {
	return slices.ContainsFunc(slices.Concat(i.container.Command, i.container.Args), func(arg string) bool {
		return arg == "--image" || strings.HasPrefix(arg, "--image=")
	})
}

// deployment returns the Deployment that selects the operator's pod, and the operator's container in its pod template.
func (i *Installation) deployment(ctx context.Context) (*appsv1.Deployment, corev1.Container, error) {
	var all appsv1.DeploymentList
	if err := i.cluster.List(ctx, &all, client.InNamespace(i.pod.Namespace)); err != nil {
		return nil, corev1.Container{}, err
	}
	for _, deployment := range all.Items {
		container, found := operatorContainer(deployment.Spec.Template.Spec)
		if found && labels.SelectorFromSet(deployment.Spec.Selector.MatchLabels).Matches(labels.Set(i.pod.Labels)) {
			return &deployment, container, nil
		}
	}
	return nil, corev1.Container{}, fmt.Errorf(
		"the operator's pod %s belongs to no Deployment; install the chart nacelle-operator in the target", i.pod.Name)
}

// Complete returns values with the settings from the operator's Deployment filled in. It reads the Deployment's
// template and not the pod, because the pod also has what admission added for this cluster.
func (i *Installation) Complete(ctx context.Context, values Values) (Values, error) {
	deployment, container, err := i.deployment(ctx)
	if err != nil {
		return Values{}, err
	}
	if recorded, found := deployment.Annotations[valuesAnnotation]; found {
		if err := json.Unmarshal([]byte(recorded), &values); err != nil {
			return Values{}, fmt.Errorf("reading the annotation %s of Deployment %s: %w", valuesAnnotation, deployment.Name, err)
		}
	}
	pod := deployment.Spec.Template.Spec
	values.Image, values.ImagePullPolicy, values.Resources = i.Image(), container.ImagePullPolicy, &container.Resources
	values.NodeSelector, values.Tolerations, values.Affinity = pod.NodeSelector, pod.Tolerations, pod.Affinity
	values.PriorityClassName = pod.PriorityClassName
	for _, secret := range pod.ImagePullSecrets {
		values.ImagePullSecrets = append(values.ImagePullSecrets, secret.Name)
	}
	values.RunAsUser = json.RawMessage("null")
	if pod.SecurityContext != nil && pod.SecurityContext.RunAsUser != nil {
		values.RunAsUser = fmt.Append(nil, *pod.SecurityContext.RunAsUser)
	}
	return values, nil
}
