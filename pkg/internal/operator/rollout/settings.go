package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/installation"
)

const allNamespaces = "*"

// settings is a rollout with its spec parsed.
type settings struct {
	*api.NacelleRollout
	selector, canarySelector        labels.Selector
	soak, gracePeriod, readyTimeout time.Duration
	// imageFor returns the operator's image for a version of Kubernetes, or "".
	imageFor func(string) string
	// refused says why the rollout may not run. The other fields are usable even then, because the control planes that it has
	// already taken must still be watched.
	refused error
}

func newSettings(rollout *api.NacelleRollout, grants []installation.RolloutGrant, imageFor func(string) string) settings {
	s, spec := settings{NacelleRollout: rollout, imageFor: imageFor}, rollout.Spec
	s.refused = checkNamespaces(rollout, grants)
	invalid := func(field string, err error) {
		s.refused = cmp.Or(s.refused, condition.New(api.ReasonInvalidSpec, "%s: %w", field, err))
	}
	duration := func(field string, text api.Duration) time.Duration {
		parsed, err := config.Duration(0)(string(text))
		if err != nil {
			invalid(field, err)
			return time.Hour
		}
		return parsed
	}
	selector := func(field string, given *metav1.LabelSelector) labels.Selector {
		parsed, err := metav1.LabelSelectorAsSelector(given)
		if err != nil {
			invalid(field, err)
			return labels.Nothing()
		}
		return parsed
	}
	s.selector, s.canarySelector = selector("selector", &spec.Selector), selector("canarySelector", spec.CanarySelector)
	s.soak, s.gracePeriod = duration("soak", spec.Soak), duration("gracePeriod", spec.GracePeriod)
	s.readyTimeout = duration("readyTimeout", spec.ReadyTimeout)
	if err := checkWindow(spec.MaintenanceWindow, time.Time{}); condition.Reason(err, "") == api.ReasonInvalidSpec {
		s.refused = cmp.Or(s.refused, err)
	}
	if spec.Version != "" && imageFor(spec.Version) == "" {
		s.refused = cmp.Or(s.refused, condition.New(api.ReasonUnknownVersion, "%s", describeMissingImage(spec.Version)))
	}
	return s
}

func describeMissingImage(version string) string {
	return "the operator has no image for Kubernetes " + version + "; add one to its chart value tenantImages"
}

func checkNamespaces(rollout *api.NacelleRollout, grants []installation.RolloutGrant) error {
	for _, namespace := range rollout.Spec.Namespaces {
		allows := func(grant installation.RolloutGrant) bool {
			return grant.From == rollout.Namespace && (grant.To == namespace || grant.To == allNamespaces)
		}
		if namespace != rollout.Namespace && !slices.ContainsFunc(grants, allows) {
			return condition.New(api.ReasonNotAllowed, "the operator doesn't allow a rollout in namespace %s to upgrade namespace %s; "+
				"see its chart value allowRollout, or with clusterctl NACELLE_ROLLOUT_NAMESPACE", rollout.Namespace, namespace)
		}
	}
	return nil
}

func (s settings) selects(plane *api.NacelleControlPlane) bool {
	namespaces := s.Spec.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{s.Namespace}
	}
	return plane.Spec.Type == api.Hosted && s.selector.Matches(labels.Set(plane.Labels)) &&
		(slices.Contains(namespaces, plane.Namespace) || slices.Contains(namespaces, allNamespaces))
}

// ownRecord returns a control plane's record if this rollout has taken it, and otherwise the zero value. saved is its phase in the
// status. isEdited means that the record names this rollout, which can't have written it.
func (s settings) ownRecord(plane *api.NacelleControlPlane, saved api.TenantPhase) (_ record, isEdited bool) {
	found, _ := recordOf(plane)
	switch {
	case found.UID != s.UID:
		return record{}, false
	case !found.follows(saved), s.Spec.DryRun && found.Phase != api.TenantRehearsing:
		return record{}, true
	}
	return found, false
}

// onlyRehearses reports whether another tool owns the spec.version that the rollout would change. plane may be nil.
func (s settings) onlyRehearses(plane *api.NacelleControlPlane) bool {
	return plane != nil && s.versionFor(plane) != plane.Spec.Version && versionOwner(plane) != ""
}

// versionFor returns the spec.version that a control plane is to have.
func (s settings) versionFor(plane *api.NacelleControlPlane) string {
	return cmp.Or(s.Spec.Version, plane.Spec.Version)
}

// checkOpen returns an error while no control plane may begin a step.
func (s settings) checkOpen(now time.Time) error {
	switch {
	case s.refused != nil:
		return s.refused
	case s.Spec.Paused:
		return condition.New(string(api.RolloutPaused), "the rollout is paused")
	case s.Spec.DryRun:
		return nil
	}
	return checkWindow(s.Spec.MaintenanceWindow, now)
}
