package addons

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/managed"
)

const agentName = "nacelle-agent"

// Owns reports whether the pod is an add-on's. Those follow every rotation unaided.
func Owns(pod *corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && (pod.Spec.ServiceAccountName == agentName || pod.Annotations[caAnnotation] != "")
}

// Agent returns the DaemonSet that runs the agent on nodes that kubeadm joined.
func Agent(settings cluster.Settings) []managed.Object {
	const name = agentName
	labels := map[string]string{"app.kubernetes.io/name": name}
	return []managed.Object{
		// It has no rights: the agent gets its own certificate through the node's.
		&corev1.ServiceAccount{ObjectMeta: managed.Meta(metav1.NamespaceSystem, name)},
		&appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name, Labels: labels},
			Spec: appsv1.DaemonSetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
					Type:          appsv1.RollingUpdateDaemonSetStrategyType,
					RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt32(1))},
				},
				MinReadySeconds: 5,
				Template:        corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: agentPod(settings, name)},
			},
		},
	}
}

func agentPod(settings cluster.Settings, account string) corev1.PodSpec {
	const hostRoot = "/host"
	pod := corev1.PodSpec{
		ServiceAccountName:           account,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		PriorityClassName:            "system-node-critical",
		HostNetwork:                  true,
		HostPID:                      true, // systemd restarts the kubelet only for a process that it can see
		DNSPolicy:                    corev1.DNSDefault,
		Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		NodeSelector:                 map[string]string{corev1.LabelOSStable: "linux"},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: cluster.JoinedLabel, Operator: corev1.NodeSelectorOpDoesNotExist},
			}}},
		}}},
		Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}},
		Containers: []corev1.Container{{
			Name:  "agent",
			Image: Mirrored(settings.AgentImage, settings.ImageMirror),
			Args:  []string{"agent", "--host-root=" + hostRoot},
			Env: []corev1.EnvVar{{Name: "NACELLE_NODE_NAME", ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "spec.nodeName"},
			}}},
			VolumeMounts: []corev1.VolumeMount{{Name: "host", MountPath: hostRoot, MountPropagation: new(corev1.MountPropagationHostToContainer)}},
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
			},
			// Not a readiness probe. That fails on every node when the server restarts, as in each
			// upgrade, and a DaemonSet replaces all of its unready pods at once.
			StartupProbe: &corev1.Probe{
				ProbeHandler:  httpGet("127.0.0.1", cluster.AgentHealthPort, "/readyz"),
				PeriodSeconds: 2, TimeoutSeconds: 5, FailureThreshold: 300,
			},
			SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))},
		}},
	}
	if settings.AgentImagePullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: settings.AgentImagePullSecret}}
	}
	return pod
}
