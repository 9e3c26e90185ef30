package tenant

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

const rolloutAnnotation = "nacelle.io/rollout"

// valuesFor returns the chart's values as JSON, for the endpoint, image and rollout of next.
func valuesFor(spec api.ControlPlaneSpec, next *revision) ([]byte, error) {
	values := struct {
		api.TenantValues
		Replicas *int32 `json:"replicas,omitempty"`
	}{spec.Hosted.TenantValues, spec.Replicas}
	values.Image, values.Cluster.AgentImage = next.Image, cmp.Or(values.Cluster.AgentImage, next.Image)
	if !next.Endpoint.IsZero() {
		values.Endpoint = next.Endpoint.String()
	}
	if next.Rollout != "" {
		values.PodAnnotations = map[string]string{rolloutAnnotation: next.Rollout}
		maps.Copy(values.PodAnnotations, spec.Hosted.PodAnnotations)
	}
	text, err := json.Marshal(values)
	if err != nil || !spec.Hosted.PlatformAssignsUser {
		return text, err
	}
	fields := map[string]json.RawMessage{"runAsUser": nil, "runAsGroup": nil, "fsGroup": nil}
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// objects are the chart's. Two of them make up the pods.
type objects struct {
	statefulSet, config *unstructured.Unstructured
	others              []*unstructured.Unstructured
}

// render remembers its last result, as JSON because that is small.
func (t *Tenant) render(values []byte) (objects, error) {
	var all []*unstructured.Unstructured
	var err error
	if bytes.Equal(values, t.memory.values) {
		err = json.Unmarshal(t.memory.rendered, &all)
	} else if all, err = t.factory.render(t, values); err == nil {
		t.memory.values = values
		t.memory.rendered, err = json.Marshal(all)
	}
	if err != nil {
		return objects{}, problem.New("InvalidSpec", "%w", err)
	}
	var sorted objects
	for _, object := range all {
		switch {
		case object.GetKind() == statefulSetKind.Kind:
			sorted.statefulSet = object
		case object.GetKind() == "ConfigMap" && object.GetName() == t.release.Name:
			sorted.config = object
		default:
			sorted.others = append(sorted.others, object)
		}
	}
	if sorted.statefulSet == nil || sorted.config == nil {
		return objects{}, errors.New("the chart made no StatefulSet or no ConfigMap")
	}
	return sorted, nil
}

func (f *Factory) render(t *Tenant, values []byte) ([]*unstructured.Unstructured, error) {
	f.rendering.Lock()
	defer f.rendering.Unlock()
	return f.chart.Render(t.release, values)
}
