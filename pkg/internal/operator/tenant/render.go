package tenant

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/chart"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
)

// rolloutAnnotation is a pod annotation with the time of spec.rollout.after. Changing it replaces the pods.
const rolloutAnnotation = "nacelle.io/rollout"

// valuesFor returns the chart's values as JSON. The endpoint, the image, the rollout and the upgrade come from next.
func valuesFor(spec api.ControlPlaneSpec, next *revision) ([]byte, error) {
	values := struct {
		api.TenantValues
		Replicas *int32 `json:"replicas,omitempty"`
	}{spec.Hosted.TenantValues, spec.Replicas}
	// The agent keeps its image during the first step of an upgrade, because its kube-proxy must not be newer than the API.
	values.Image, values.Cluster.AgentImage = next.Image, cmp.Or(values.Cluster.AgentImage, next.Upgrade.From.Image, next.Image)
	if served := next.Upgrade.Served; served != 0 {
		values.KubernetesVersion = served.String()
	}
	if !next.Endpoint.IsZero() {
		values.Endpoint = next.Endpoint.String()
	}
	if next.Rollout != "" {
		values.PodAnnotations = map[string]string{rolloutAnnotation: next.Rollout}
		maps.Copy(values.PodAnnotations, spec.Hosted.PodAnnotations)
	}
	text, err := json.Marshal(values)
	if err != nil || !spec.Hosted.PlatformAssignsUser && next.initialSize == "" {
		return text, err
	}
	fields := map[string]json.RawMessage{}
	if spec.Hosted.PlatformAssignsUser { // only an explicit null removes one of the chart's defaults
		fields = map[string]json.RawMessage{"runAsUser": nil, "runAsGroup": nil, "fsGroup": nil}
	}
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	if next.initialSize != "" {
		if fields["storage"], err = json.Marshal(storageValues{values.Storage, next.initialSize}); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// chartObjects holds the objects that the chart renders. The StatefulSet and the ConfigMap together define the pods.
type chartObjects struct {
	statefulSet, config *unstructured.Unstructured
	// verification is the CronJob that verifies backups, or nil.
	verification *unstructured.Unstructured
	others       []*unstructured.Unstructured
}

// render renders the chart with the given values, and sorts its objects by their role.
func (t *Tenant) render(values []byte) (chartObjects, error) {
	all, err := t.renderCached(values)
	if err != nil {
		return chartObjects{}, condition.New(api.ReasonInvalidSpec, "%w", err)
	}
	var sorted chartObjects
	for _, object := range all {
		switch {
		case object.GetKind() == statefulSetKind.Kind:
			sorted.statefulSet = object
		case object.GetKind() == "ConfigMap" && object.GetName() == t.release.Name:
			sorted.config = object
		case object.GetKind() == cronJobKind.Kind:
			sorted.verification = object
		default:
			sorted.others = append(sorted.others, object)
		}
	}
	if sorted.statefulSet == nil || sorted.config == nil {
		return chartObjects{}, errors.New("the chart rendered no StatefulSet or no ConfigMap")
	}
	return sorted, nil
}

// renderCached renders the chart, unless the values are the same as the last time.
// The cache holds the result as JSON, which takes much less memory than the objects.
func (t *Tenant) renderCached(values []byte) ([]*unstructured.Unstructured, error) {
	if bytes.Equal(values, t.cache.values) {
		var all []*unstructured.Unstructured
		err := json.Unmarshal(t.cache.rendered, &all)
		return all, err
	}
	all, err := t.factory.render(t.release, values)
	if err != nil {
		return nil, err
	}
	t.cache.values = values
	t.cache.rendered, err = json.Marshal(all)
	return all, err
}

func (f *Factory) render(release chart.Release, values []byte) ([]*unstructured.Unstructured, error) {
	f.rendering.Lock()
	defer f.rendering.Unlock()
	return f.chart.Render(release, values)
}
