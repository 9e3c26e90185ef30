package rollout

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capiannotations "sigs.k8s.io/cluster-api/util/annotations"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/placement"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

const (
	messageGone   = "it was deleted, or has moved to another management cluster"
	messageMoving = "it is moving to another hosting cluster"
)

// whyNever says why the rollout is not for a control plane, or returns "". plane is nil if it doesn't exist.
func (s settings) whyNever(plane *api.NacelleControlPlane) string {
	if plane == nil || plane.DeletionTimestamp != nil {
		return messageGone
	}
	from, to := plane.Spec.Version, s.versionFor(plane)
	_, damaged := recordOf(plane)
	switch {
	case !s.selects(plane):
		return "the selector no longer matches it"
	case damaged != nil:
		return damaged.Error()
	case s.Spec.Version != "" && (tenant.Satisfies(from, to) || cluster.MinorOf(from) > cluster.MinorOf(to)):
		return "its spec.version is already " + from
	case cluster.MinorOf(to) > cluster.MinorOf(from)+1:
		return fmt.Sprintf("%s is more than one minor version behind; first upgrade it to %s", from, cluster.MinorOf(from)+1)
	case pinnedBy(plane.Spec) != "":
		return "it is pinned by " + pinnedBy(plane.Spec)
	case s.imageFor(to) == "":
		return describeMissingImage(to)
	}
	return ""
}

// pinnedBy returns the field with which the owner has chosen the image or the served version, or "".
func pinnedBy(spec api.ControlPlaneSpec) string {
	switch {
	case spec.Hosted.Image != "":
		return "hosted.image"
	case spec.Hosted.KubernetesVersion != "":
		return "hosted.kubernetesVersion"
	case tenant.ChoosesVersion(spec.Hosted):
		return "hosted.extraEnv"
	}
	return ""
}

// whyNotNow says why a control plane can be neither changed nor judged at present, or returns "".
func whyNotNow(plane *api.NacelleControlPlane) string {
	switch {
	case isPaused(plane):
		return "it is paused"
	case isMoving(plane):
		return messageMoving
	case plane.Spec.Replicas != nil && *plane.Spec.Replicas == 0:
		return "it is stopped, with replicas set to 0"
	}
	return ""
}

// isPaused also reads the condition, which is how a paused Cluster shows.
func isPaused(plane *api.NacelleControlPlane) bool {
	return capiannotations.HasPaused(plane) || meta.IsStatusConditionTrue(plane.Status.Conditions, api.Paused)
}

// isMoving reports whether a move has begun. One that is only asked for may be refused until the upgrade has ended.
func isMoving(plane *api.NacelleControlPlane) bool {
	place, err := placement.Of(plane)
	return err == nil && place.Move != nil
}

// asksToMove reports whether a move has begun, or spec.hosting names another place than the pods are in.
func asksToMove(plane *api.NacelleControlPlane) bool {
	place, err := placement.Of(plane)
	return err == nil && !place.Settled(plane.Spec)
}

// versionOwners lists the tools that would set spec.version back. Each is known by the name of its field manager, or by a label
// or an annotation that it puts on its objects. Flux comes before Helm, whose library it uses.
var versionOwners = []struct {
	name           string
	managers, keys []string
}{
	{"the Cluster's topology", []string{"capi-topology"}, []string{clusterv1.ClusterTopologyOwnedLabel}},
	{
		"Argo CD", []string{"argocd-controller", "argocd-application-controller"},
		[]string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"},
	},
	{
		"Flux", []string{"kustomize-controller", "helm-controller"},
		[]string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"},
	},
	{"Helm", []string{"helm"}, []string{"meta.helm.sh/release-name"}},
}

// versionOwner returns the name of the tool that owns spec.version, or "". The object must have its managed fields.
func versionOwner(plane *api.NacelleControlPlane) string {
	for _, owner := range versionOwners {
		isMarked := slices.ContainsFunc(owner.keys, func(key string) bool {
			return metav1.HasLabel(plane.ObjectMeta, key) || metav1.HasAnnotation(plane.ObjectMeta, key)
		})
		isManaged := slices.ContainsFunc(plane.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return slices.Contains(owner.managers, entry.Manager) && managesVersion(entry)
		})
		if isMarked || isManaged {
			return owner.name
		}
	}
	return ""
}

func managesVersion(entry metav1.ManagedFieldsEntry) bool {
	var fields struct {
		Spec struct {
			Version *struct{} `json:"f:version"`
		} `json:"f:spec"`
	}
	text, err := json.Marshal(entry.FieldsV1)
	return err == nil && json.Unmarshal(text, &fields) == nil && fields.Spec.Version != nil
}
