package tenant

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/problem"
)

// The revision is kept on the StatefulSet, since whoever can edit that can change the pods anyway.
const revisionAnnotation = "nacelle.io/revision"

// revision is what the pods were made from, and what was made. With it a newer operator, whose chart and
// images differ, leaves them as they are. Operators of other versions read it: add fields, never change one.
type revision struct {
	Version string `json:"version"`
	Image   string `json:"image"`
	// OwnImage means that the spec named it.
	OwnImage bool             `json:"ownImage,omitempty"`
	Rollout  string           `json:"rollout,omitempty"`
	Endpoint cluster.Endpoint `json:"endpoint,omitzero"`
	Values   json.RawMessage  `json:"values"`
	Pods     pods             `json:"pods"`
}

// pods is all that they are made of.
type pods struct {
	Template json.RawMessage   `json:"template"`
	Config   map[string]string `json:"config"`
}

func revisionOf(statefulSet *appsv1.StatefulSet) *revision {
	var last revision
	if json.Unmarshal([]byte(statefulSet.Annotations[revisionAnnotation]), &last) != nil {
		return nil
	}
	return &last
}

// MayRestore reports whether the pods' data could be a backup's under that spec. A source that
// stays in the spec is restored only once, so it doesn't count for a later version.
func (t *Tenant) MayRestore(spec api.ControlPlaneSpec) bool {
	var applied struct {
		Restore struct {
			From string `json:"from"`
		} `json:"restore"`
	}
	from := spec.Hosted.Restore.From
	return from != "" && (t.last == nil || json.Unmarshal(t.last.Values, &applied) != nil || applied.Restore.From != from || t.last.Version == spec.Version)
}

// plan returns the next revision, and its objects.
func (t *Tenant) plan(spec api.ControlPlaneSpec, endpoint cluster.Endpoint, now time.Time) (*revision, objects, error) {
	last := cmp.Or(t.last, &revision{})
	newest := cmp.Or(spec.Hosted.Image, t.factory.images[spec.Version])
	next := &revision{Version: spec.Version, Image: newest, OwnImage: spec.Hosted.Image != "", Rollout: last.Rollout, Endpoint: endpoint}
	if after := spec.Rollout.After; !after.IsZero() && after.Time.Before(now) {
		next.Rollout = after.UTC().Format(time.RFC3339)
	}
	if last.Version == next.Version && !last.OwnImage && !next.OwnImage {
		next.Image = last.Image
	}
	if next.Image == "" {
		return nil, objects{}, problem.New("UnknownVersion", "the operator knows no image for Kubernetes %s; set hosted.image, or the operator's value tenantImages", spec.Version)
	}

	made, err := t.fill(next, spec)
	if err != nil {
		return nil, made, err
	}
	if t.last != nil && !t.asksForNewPods(next) {
		next.Pods = last.Pods
	} else if newest != "" && newest != next.Image {
		next.Image = newest
		if made, err = t.fill(next, spec); err != nil {
			return nil, made, err
		}
	}
	return next, made, made.take(next)
}

// fill gives a revision its values and pods.
func (t *Tenant) fill(next *revision, spec api.ControlPlaneSpec) (made objects, err error) {
	if next.Values, err = valuesFor(spec, next); err != nil {
		return made, err
	}
	if made, err = t.render(next.Values); err != nil {
		return made, err
	}
	next.Pods, err = made.pods()
	return made, err
}

// asksForNewPods puts the old and the new values through the same chart, so that only the spec can make a difference.
func (t *Tenant) asksForNewPods(next *revision) bool {
	if bytes.Equal(t.last.Values, next.Values) {
		return false
	}
	before, renderErr := t.render(t.last.Values)
	if renderErr != nil {
		return true
	}
	old, err := before.pods()
	return err != nil || !bytes.Equal(old.Template, next.Pods.Template) // the template holds the config's digest
}

func (o objects) pods() (pods, error) {
	template, _, templateErr := unstructured.NestedFieldNoCopy(o.statefulSet.Object, "spec", "template")
	config, _, configErr := unstructured.NestedStringMap(o.config.Object, "data")
	text, err := json.Marshal(template)
	return pods{text, config}, errors.Join(templateErr, configErr, err)
}

// take gives the objects a revision's pods, and its record.
func (o objects) take(next *revision) error {
	var template map[string]any
	record, err := json.Marshal(next)
	return errors.Join(err, utiljson.Unmarshal(next.Pods.Template, &template),
		unstructured.SetNestedMap(o.statefulSet.Object, template, "spec", "template"),
		unstructured.SetNestedField(o.statefulSet.Object, string(record), "metadata", "annotations", revisionAnnotation),
		unstructured.SetNestedStringMap(o.config.Object, next.Pods.Config, "data"),
	)
}
