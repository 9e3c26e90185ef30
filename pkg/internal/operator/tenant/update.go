package tenant

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
)

// Update compares a tenant's pods with those that the operator would create now.
type Update struct {
	// Image is the oldest pod's. It is empty if the pods are being replaced and can't be listed.
	Image string
	// AppliedImage is the StatefulSet's image, and WantedImage the one that it would get if the pods were replaced now.
	AppliedImage, WantedImage string
	// OldTemplate means that the operator's chart would render other pods from the same values.
	OldTemplate bool
}

// templateCheck is a result of hasOldTemplate.
type templateCheck struct {
	// digest is that of the values and the template that were checked.
	digest [sha256.Size]byte
	isOld  bool
}

// Update returns what the pods have, and what they lack. The tenant must exist.
func (t *Tenant) Update(ctx context.Context, spec api.ControlPlaneSpec, pods State) Update {
	next := &revision{Version: spec.Version, OwnImage: spec.Hosted.Image != "", Upgrade: t.last.Upgrade}
	update := Update{
		Image: t.last.Image, AppliedImage: t.last.Image, OldTemplate: t.hasOldTemplate(),
		WantedImage: cmp.Or(spec.Hosted.Image, t.last.imageForUpgrade(next), t.factory.imageFor(spec.Version)),
	}
	if update.WantedImage == "" && t.last.Version == spec.Version && !t.last.OwnImage { // the operator no longer lists that version
		update.WantedImage = t.last.Image
	}
	if pods.RollingOut {
		update.Image = t.imageOfOldestPod(ctx)
	}
	return update
}

// hasOldTemplate renders the chart once for each revision. The chart can't change while the operator runs.
func (t *Tenant) hasOldTemplate() bool {
	digest := sha256.Sum256(slices.Concat(t.last.Values, t.last.Pods.Template))
	if t.cache.template.digest != digest {
		var pods podDefinition
		rendered, err := t.render(t.last.Values)
		if err == nil {
			pods, err = rendered.podDefinition()
		}
		// The template has a hash of the ConfigMap.
		t.cache.template = templateCheck{digest: digest, isOld: err != nil || !bytes.Equal(pods.Template, t.last.Pods.Template)}
	}
	return t.cache.template.isOld
}

func (t *Tenant) imageOfOldestPod(ctx context.Context) string {
	pods, err := t.listPods(ctx)
	if err != nil {
		return ""
	}
	// A pod of the present revision is never the oldest, even if it was created in the same second as another.
	if status := t.statefulSet.Status; status.ObservedGeneration == t.statefulSet.Generation {
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.Labels[appsv1.StatefulSetRevisionLabel] == status.UpdateRevision
		})
	}
	if len(pods) == 0 {
		return t.last.Image
	}
	oldest := slices.MinFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, container := range oldest.Spec.Containers {
		if container.Name == "server" {
			return container.Image
		}
	}
	return ""
}
