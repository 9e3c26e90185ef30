package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// checkNetwork refuses ranges with which the server would not start.
func (t *Tenant) checkNetwork(next *revision) error {
	wanted, err := next.network()
	if err == nil {
		err = wanted.Validate()
	}
	if err != nil {
		return problem.New("InvalidSpec", "the address ranges: %w", err)
	}
	if t.last == nil || !t.founded {
		return nil
	}
	running, err := t.last.network()
	if err == nil && !slices.Equal(running.Services, wanted.Services) {
		return problem.New("NetworkMismatch", "the Services' range is fixed at %s, and can't become %s", running.Services, wanted.Services)
	} else if err == nil && !running.Pods.Within(wanted.Pods) {
		return problem.New("NetworkMismatch", "the pods' range %s can only be widened, and can't become %s", running.Pods, wanted.Pods)
	}
	return err
}

// CheckStorage refuses what a StatefulSet can't change. The CRD can't, as a move may change it.
func (t *Tenant) CheckStorage(wanted api.Storage) error {
	var applied struct {
		Storage api.Storage `json:"storage"`
	}
	if t.last == nil || json.Unmarshal(t.last.Values, &applied) != nil || applied.Storage.Size == wanted.Size && applied.Storage.ClassName == wanted.ClassName {
		return nil //nolint:nilerr // the StatefulSet would refuse too
	}
	return problem.New("InvalidSpec", "storage.size is %q and storage.className is %q, which only a move can change", applied.Storage.Size, applied.Storage.ClassName)
}

func (r *revision) network() (network cluster.Network, err error) {
	err = yaml.Unmarshal([]byte(r.Pods.Config["nacelle.yaml"]), &network)
	for _, prefix := range slices.Concat(network.Services, network.Pods) {
		_, rangeErr := cluster.ParseRange(prefix.String())
		err = errors.Join(err, rangeErr)
	}
	return network, err
}

// checkPod asks the hosting cluster whether it would admit the pod. Pod Security binds the StatefulSet's
// pods in any case, but would refuse a new one only after the old one is gone.
func (t *Tenant) checkPod(ctx context.Context, next *revision) error {
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(next.Pods.Template, &template); err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = t.release.Namespace, t.release.Name+"-check"
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-" + pod.Name},
	}})
	switch err := t.cluster.Create(ctx, pod, client.DryRunAll); {
	case apierrors.IsInvalid(err):
		return problem.New("InvalidSpec", "%w", err)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "violates PodSecurity"):
		return problem.New("PodSecurity", "%w", err)
	case apierrors.IsForbidden(err): // such as a quota, which has room once the old pod is gone
		return nil
	default:
		return err
	}
}
