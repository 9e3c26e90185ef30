package tenant

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/identity"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

const (
	rehearsalContainer = "rehearsal"
	// copyLabel has the release's name on pods that run a copy of the tenant. The chart's NetworkPolicy lets them reach the API.
	copyLabel = "nacelle.io/copy-of"
	// configAnnotation holds the configuration file of the rehearsal's pod, which may differ from that in the tenant's ConfigMap.
	configAnnotation = "nacelle.io/config-file"
	configFile       = "nacelle.yaml"
	identityVolume   = "nacelle-identity"
	identityDir      = "/etc/nacelle-identity"
)

var (
	// rehearsalOverhead is the memory for the process that starts the copy.
	rehearsalOverhead = resource.MustParse("128Mi")
	// rehearsalDefaultLimit is the copy's memory limit if the server has none.
	rehearsalDefaultLimit = resource.MustParse("4Gi")
)

// rehearsalJob returns the Job that rehearses a request. Its pod is made from the one that Apply would give the tenant.
func (t *Tenant) rehearsalJob(ctx context.Context, request Request, id string) (*batchv1.Job, error) {
	next, err := t.planRehearsal(ctx, request)
	if err != nil {
		return nil, err
	}
	env, err := t.rehearsalEnv(ctx, request.Spec)
	if err != nil {
		return nil, err
	}
	space, err := t.spaceForCopy(request.Spec.Hosted.Storage)
	if err != nil {
		return nil, err
	}
	var pod corev1.PodTemplateSpec
	if err := json.Unmarshal(next.Pods.Template, &pod); err != nil {
		return nil, err
	}
	server := slices.IndexFunc(pod.Spec.Containers, func(container corev1.Container) bool { return container.Name == "server" })
	if server < 0 {
		return nil, errors.New("the chart rendered no server container")
	}
	container := rehearsalContainerFrom(pod.Spec.Containers[server], env)
	pod.Spec.InitContainers, pod.Spec.Containers = nil, []corev1.Container{container}
	pod.Spec.RestartPolicy, pod.Spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(5))
	pod.Spec.PriorityClassName = "" // the copy must not displace another tenant
	t.setRehearsalVolumes(&pod.Spec, request.Spec.Hosted.ExtraArgs, space)
	t.placeRehearsal(&pod.Spec)
	maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return t.selector()[key] != "" })
	pod.Labels[copyLabel] = t.release.Name
	delete(pod.Annotations, "kubectl.kubernetes.io/default-container")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, configAnnotation, next.Pods.Config[configFile])

	key := t.key(rehearsalSuffix)
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Annotations: map[string]string{rehearsalIDAnnotation: id}},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: new(int64(rehearsalDeadline.Seconds())), Template: pod,
		},
	}, nil
}

// planRehearsal returns the revision that Apply would make of a request, or the error with which it would refuse the settings.
func (t *Tenant) planRehearsal(ctx context.Context, request Request) (*revision, error) {
	planner := *t
	planner.cache = &Cache{} // the tenant's own cache is for the spec that it runs
	endpoint, err := planner.EndpointFor(request)
	if err != nil {
		return nil, err
	}
	request.Spec.Hosted.Service = serviceFor(request, endpoint)
	if t.factory.imageFor(request.Spec.Version) != "" {
		planner.last = nil // the pods are replaced, so they get the operator's present image and template
	}
	next, _, err := planner.plan(request, endpoint, time.Now())
	if err != nil {
		return nil, err
	}
	return next, t.checkSettings(ctx, request.Spec, next)
}

// rehearsalEnv returns the variables that a rehearsal has in addition to the server's, or in their place.
func (t *Tenant) rehearsalEnv(ctx context.Context, spec api.ControlPlaneSpec) ([]corev1.EnvVar, error) {
	to, err := t.versionAfter(ctx, spec)
	if err != nil {
		return nil, err
	}
	ignored := slices.DeleteFunc(slices.Clone(spec.Hosted.Upgrade.Ignore), func(name string) bool {
		_, err := upgradecheck.ParseIgnored(name)
		return err != nil // it has no effect on an upgrade either
	})
	env := []corev1.EnvVar{{Name: "POD_NAME", Value: t.release.Name + "-0"}}
	for _, setting := range config.Pairs(
		"tenant-identity", path.Join(identityDir, identity.SecretKey),
		"tenant-api", t.ServiceIP().String(),
		"to", to,
		"ignore", strings.Join(ignored, ","),
		"api-call-window", string(spec.Hosted.Upgrade.APICallWindow),
	) {
		// Escape each $, because Kubernetes expands $(NAME) in variables.
		env = append(env, corev1.EnvVar{Name: config.Variable(setting.Name), Value: strings.ReplaceAll(setting.Value, "$", "$$")})
	}
	return env, nil
}

// versionAfter returns the minor version that the tenant would serve once the spec is applied, or "" if it keeps the one that it has.
func (t *Tenant) versionAfter(ctx context.Context, spec api.ControlPlaneSpec) (string, error) {
	if ChoosesVersion(spec.Hosted) {
		return spec.Hosted.KubernetesVersion, nil
	}
	id, err := t.KnownIdentity(ctx)
	if err != nil {
		return "", err
	}
	running := cluster.MinorOf(t.last.Version)
	// A tenant that is behind its image has been held there by hosted.kubernetesVersion or by a restore, and stays there.
	if id != nil && cmp.Or(id.KubernetesVersion, running) < running && !t.last.Upgrade.InFirstStep(t.last.Version) {
		return "", nil
	}
	return cluster.MinorOf(spec.Version).String(), nil
}

// rehearsalContainerFrom turns the server's container into the rehearsal's.
func rehearsalContainerFrom(server corev1.Container, env []corev1.EnvVar) corev1.Container {
	container := server
	container.Name, container.Args = rehearsalContainer, []string{"snapshot", "rehearse-tenant"}
	container.Ports, container.ReadinessProbe, container.LivenessProbe, container.StartupProbe = nil, nil, nil, nil
	container.Env = slices.Concat(env, slices.DeleteFunc(server.Env, func(inherited corev1.EnvVar) bool {
		isReplaced := slices.ContainsFunc(env, func(own corev1.EnvVar) bool { return own.Name == inherited.Name })
		return isReplaced || inherited.Name == "AWS_ACCESS_KEY_ID" || inherited.Name == "AWS_SECRET_ACCESS_KEY"
	}))
	limit := rehearsalDefaultLimit.DeepCopy()
	if own, found := server.Resources.Limits[corev1.ResourceMemory]; found {
		limit = own.DeepCopy()
		limit.Add(rehearsalOverhead)
	}
	container.Resources.Limits = corev1.ResourceList{}
	maps.Copy(container.Resources.Limits, server.Resources.Limits)
	container.Resources.Limits[corev1.ResourceMemory] = limit
	return container
}

// spaceForCopy returns the limit of the copy's data directory, as the chart's CronJob has it. A restore needs twice the database's
// size, and room for etcd's log. The pod requests none of that, because most databases are far smaller than their volume.
func (t *Tenant) spaceForCopy(storage api.Storage) (*resource.Quantity, error) {
	const mebibyte = 1 << 20
	wanted, err := t.wantedVolume(storage)
	if err != nil {
		return nil, err
	}
	largest := wanted.size.Value()
	if quota, err := resource.ParseQuantity(string(storage.Quota)); err == nil { // it is usually not set
		largest = max(largest, quota.Value())
	}
	return resource.NewQuantity((2*largest/mebibyte+256)*mebibyte, resource.BinarySI), nil
}

// setRehearsalVolumes gives the rehearsal's container an empty data directory and the identity. It keeps the server's other volumes,
// but mounts them read-only.
func (t *Tenant) setRehearsalVolumes(pod *corev1.PodSpec, extra api.ExtraArgs, space *resource.Quantity) {
	container := &pod.Containers[0]
	// The volume of the audit log may be one that only a single pod can have. The copy needs it only if it also holds other files.
	holdsLog, holdsInput := map[string]bool{}, map[string]bool{}
	for _, file := range namedFiles(extra) {
		if mount, found := mountOf(file.path, container.VolumeMounts); found && file.isLog {
			holdsLog[mount.Name] = true
		} else if found {
			holdsInput[mount.Name] = true
		}
	}
	mounted := map[string]bool{}
	for i, mount := range container.VolumeMounts {
		mounted[mount.Name] = true
		container.VolumeMounts[i].ReadOnly = mount.Name != "data" && mount.Name != "run"
	}
	empty := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume corev1.Volume) bool { return !mounted[volume.Name] })
	for i, volume := range pod.Volumes {
		switch {
		case volume.Name == "config":
			pod.Volumes[i].VolumeSource = corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
				Items: []corev1.DownwardAPIVolumeFile{{
					Path: configFile, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + configAnnotation + "']"},
				}},
			}}
		case volume.Name != "run" && holdsLog[volume.Name] && !holdsInput[volume.Name]:
			pod.Volumes[i].VolumeSource = empty
		}
	}
	secret := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: t.key("-identity").Name}}
	data := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: space}}
	pod.Volumes = append(pod.Volumes,
		corev1.Volume{Name: "data", VolumeSource: data}, corev1.Volume{Name: identityVolume, VolumeSource: secret})
	container.VolumeMounts = append(container.VolumeMounts,
		corev1.VolumeMount{Name: identityVolume, MountPath: identityDir, ReadOnly: true})
}

// placeRehearsal lets the pod run on the nodes that the tenant's may run on, without the rules that keep those apart.
func (t *Tenant) placeRehearsal(pod *corev1.PodSpec) {
	pod.TopologySpreadConstraints = nil
	if pod.Affinity != nil {
		pod.Affinity = &corev1.Affinity{NodeAffinity: pod.Affinity.NodeAffinity}
	}
	if !slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil }) {
		return
	}
	// A claim that the tenant's pod has may be attached to only one node.
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: t.selector()}},
	}}
}
