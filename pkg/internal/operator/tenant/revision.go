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
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// revisionAnnotation holds the revision on the StatefulSet. That is safe, because anyone who can edit the annotation can
// change the pods anyway.
const revisionAnnotation = "nacelle.io/revision"

// revision records the inputs that the pods were rendered from, and the result. It lets a newer operator, whose chart and
// images differ, leave running pods unchanged. Operators of other versions read it, so add fields, but never change one.
type revision struct {
	Version string `json:"version"`
	Image   string `json:"image"`
	// OwnImage means that the image came from hosted.image, and not from the operator.
	OwnImage bool             `json:"ownImage,omitempty"`
	Rollout  string           `json:"rollout,omitempty"`
	Endpoint cluster.Endpoint `json:"endpoint,omitzero"`
	Upgrade  Upgrade          `json:"upgrade,omitzero"`
	Values   json.RawMessage  `json:"values"`
	Pods     podDefinition    `json:"pods"`
	// Attempt is the ID of a change that can still be undone, and Before is the revision that it replaced.
	Attempt string    `json:"attempt,omitempty"`
	Before  *revision `json:"before,omitempty"`

	// initialSize is stored only as a part of Values.
	initialSize api.Size
}

// podDefinition holds everything that defines the pods: the pod template, and the data of their ConfigMap.
type podDefinition struct {
	Template json.RawMessage   `json:"template"`
	Config   map[string]string `json:"config"`
}

// revisionOf returns the revision that is stored on a StatefulSet, or nil if it has no valid one.
func revisionOf(statefulSet *appsv1.StatefulSet) *revision {
	var last revision
	if err := json.Unmarshal([]byte(statefulSet.Annotations[revisionAnnotation]), &last); err != nil {
		return nil
	}
	return &last
}

// MayRestore reports whether, with this spec, the pods' data may come from a backup. A backup that stays in the spec is
// restored only once, so it does not count when the version changes later.
func (t *Tenant) MayRestore(spec api.ControlPlaneSpec) bool {
	return t.StartsRestore(spec) || spec.Hosted.Restore.From != "" && t.last.Version == spec.Version
}

// StartsRestore reports whether the spec names a backup that the pods were not rendered with.
func (t *Tenant) StartsRestore(spec api.ControlPlaneSpec) bool {
	var applied struct {
		Restore struct {
			From string `json:"from"`
		} `json:"restore"`
	}
	from := spec.Hosted.Restore.From
	if from == "" {
		return false
	}
	if t.last == nil {
		return true
	}
	err := json.Unmarshal(t.last.Values, &applied)
	return err != nil || applied.Restore.From != from
}

// plan returns the next revision and its objects. The pods keep their template and their image unless the spec changes them.
func (t *Tenant) plan(request Request, endpoint cluster.Endpoint, now time.Time) (*revision, chartObjects, error) {
	spec, last := request.Spec, cmp.Or(t.last, &revision{})
	next := &revision{
		Version: spec.Version, OwnImage: spec.Hosted.Image != "", Rollout: last.Rollout, Endpoint: endpoint, Upgrade: request.Upgrade,
		initialSize: request.initialSize,
	}
	newest := cmp.Or(spec.Hosted.Image, last.imageForUpgrade(next), t.factory.imageFor(spec.Version))
	next.Image = newest
	after := spec.Rollout.After
	if !after.IsZero() && after.Time.Before(now) {
		next.Rollout = after.UTC().Format(time.RFC3339)
	}
	if last.Version == next.Version && !last.OwnImage && !next.OwnImage {
		next.Image = last.Image
	}
	if next.Image == "" {
		return nil, chartObjects{}, condition.New(api.ReasonUnknownVersion,
			"the operator has no image for Kubernetes %s; set hosted.image, or the operator's chart value tenantImages", spec.Version)
	}

	rendered, err := t.renderRevision(next, spec)
	if err != nil {
		return nil, rendered, err
	}
	if t.last != nil && !t.specChangesPods(next) {
		next.Pods = last.Pods
	} else if newest != "" && newest != next.Image {
		next.Image = newest // the pods are replaced anyway, so they also get the operator's current image
		rendered, err = t.renderRevision(next, spec)
		if err != nil {
			return nil, rendered, err
		}
	}
	if next.Image != last.Image { // another image gets a soak of its own
		next.Upgrade.ReadyAt = time.Time{}
	}
	return next, rendered, rendered.setRevision(next)
}

// renderRevision renders the chart for next, and fills in next.Values and next.Pods.
func (t *Tenant) renderRevision(next *revision, spec api.ControlPlaneSpec) (rendered chartObjects, err error) {
	next.Values, err = valuesFor(spec, next)
	if err != nil {
		return rendered, err
	}
	rendered, err = t.render(next.Values)
	if err != nil {
		return rendered, err
	}
	next.Pods, err = rendered.podDefinition()
	return rendered, err
}

// specChangesPods reports whether the spec has changed in a way that needs new pods. It renders the old and the new values
// with the same chart, so that an upgrade of the operator's chart does not count as a change.
func (t *Tenant) specChangesPods(next *revision) bool {
	if bytes.Equal(t.last.Values, next.Values) {
		return false
	}
	before, renderErr := t.render(t.last.Values)
	if renderErr != nil {
		return true
	}
	old, err := before.podDefinition()
	return err != nil || !bytes.Equal(old.Template, next.Pods.Template) // the template has a hash of the ConfigMap
}

func (o chartObjects) podDefinition() (podDefinition, error) {
	template, _, templateErr := unstructured.NestedFieldNoCopy(o.statefulSet.Object, "spec", "template")
	config, _, configErr := unstructured.NestedStringMap(o.config.Object, "data")
	text, err := json.Marshal(template)
	return podDefinition{text, config}, errors.Join(templateErr, configErr, err)
}

// setRevision writes a revision's pod definition into the objects, and the revision itself into the StatefulSet's
// annotation.
func (o chartObjects) setRevision(next *revision) error {
	var template map[string]any
	record, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := utiljson.Unmarshal(next.Pods.Template, &template); err != nil {
		return err
	}
	templateErr := unstructured.SetNestedMap(o.statefulSet.Object, template, "spec", "template")
	recordErr := unstructured.SetNestedField(o.statefulSet.Object, string(record), "metadata", "annotations", revisionAnnotation)
	configErr := unstructured.SetNestedStringMap(o.config.Object, next.Pods.Config, "data")
	return errors.Join(templateErr, recordErr, configErr)
}
