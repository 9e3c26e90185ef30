package rollout

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// annotation holds the record on a control plane that a rollout has taken. The control plane's owner can edit it, but other
// control planes depend on the rollout's status. So the status takes only a phase that can come next from it, and no text. An owner
// can still cut their own rehearsal or soak short, but counts as upgraded only with the new image.
const annotation = "nacelle.io/taken-by"

// record says which rollout has taken a control plane, and how far it has got. It is written together with spec.version, so the
// operator never sees the new version without what holds back the second step.
// Operators of other versions read it, so add fields, but never change one.
type record struct {
	// Namespace, Name and UID are the rollout's.
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// ID names the rehearsal, the attempt and the upgrade of the workers.
	ID    string          `json:"id"`
	Phase api.TenantPhase `json:"phase"`
	Since time.Time       `json:"since"`
	// From and To are values of spec.version. They are the same for operatorImage.
	From      string `json:"from"`
	To        string `json:"to"`
	FromImage string `json:"fromImage,omitempty"`
	// Image is the one that is rehearsed.
	Image string `json:"image,omitempty"`
	// Generation is the control plane's when the rehearsal or the soak began.
	Generation int64    `json:"generation,omitempty"`
	Baseline   baseline `json:"baseline,omitzero"`
	// StartRestarts has the restarts of each pod before the soak began.
	StartRestarts map[types.UID]int32 `json:"startRestarts,omitempty"`
	// LostPods counts how often a pod was replaced during the soak, without a change of the spec.
	LostPods int `json:"lostPods,omitempty"`
	// AskedWorkers means that the server has the request to upgrade the workers. A later request is the owner's, and stays.
	AskedWorkers bool `json:"askedWorkers,omitempty"`
	// Reason says why the control plane goes back.
	Reason string `json:"reason,omitempty"`
}

// HasTaken reports whether a rollout is at work on the control plane.
func HasTaken(plane metav1.Object) bool {
	_, found := plane.GetAnnotations()[annotation]
	return found
}

// recordOf returns the zero value if no rollout has taken the control plane.
func recordOf(plane metav1.Object) (record, error) {
	if !HasTaken(plane) {
		return record{}, nil
	}
	var found record
	if err := json.Unmarshal([]byte(plane.GetAnnotations()[annotation]), &found); err != nil || found.ID == "" || found.Name == "" {
		return record{}, fmt.Errorf("the annotation %s is damaged; remove it", annotation)
	}
	return found, nil
}

// put stores the record in the object, with the spec.version that its phase asks for. The zero value removes the annotation.
func (r record) put(plane *api.NacelleControlPlane) {
	switch r.Phase {
	case "":
		delete(plane.Annotations, annotation)
		return
	case api.TenantReplacingImage:
		plane.Spec.Version = r.To
	case api.TenantGoingBack:
		plane.Spec.Version = r.From
	}
	text, _ := json.Marshal(r) // none of the record's types can fail to marshal
	metav1.SetMetaDataAnnotation(&plane.ObjectMeta, annotation, string(text))
}

// follows reports whether the rollout itself can have written the record, given the phase in its saved status. The record is
// written first, and so may be one step ahead. Only going back is saved in the status first.
func (r record) follows(saved api.TenantPhase) bool {
	switch {
	case r.Phase == saved:
		return true
	case saved == api.TenantRehearsing:
		return r.Phase == api.TenantReplacingImage
	case saved == api.TenantReplacingImage:
		return r.Phase == api.TenantSoaking
	case saved == api.TenantSoaking:
		return r.Phase == api.TenantReplacingImage || r.Phase == r.phaseAfterSoak()
	case saved == api.TenantRaisingVersion:
		return r.Phase == api.TenantUpgradingNodes
	}
	return saved == api.TenantGoingBack && r.inFirstStep()
}

func (r record) phaseAfterSoak() api.TenantPhase {
	if r.changesMinor() {
		return api.TenantRaisingVersion
	}
	return api.TenantUpgradingNodes
}

func (r record) rollout() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

func (r record) in(phase api.TenantPhase, now time.Time) record {
	r.Phase, r.Since = phase, now.UTC().Truncate(time.Second)
	return r
}

// rehearses reports whether the record is of a rehearsal of the control plane's present spec with that image.
func (r record) rehearses(plane *api.NacelleControlPlane, image string) bool {
	return r.Phase == api.TenantRehearsing && r.Generation == plane.Generation && r.Image == image
}

func (r record) inFirstStep() bool {
	return r.Phase == api.TenantReplacingImage || r.Phase == api.TenantSoaking
}

func (r record) changesMinor() bool { return cluster.MinorOf(r.From) != cluster.MinorOf(r.To) }

// overruledBy returns the field of the spec that someone else has set since the first step began, or "".
func (r record) overruledBy(spec api.ControlPlaneSpec) string {
	wanted := r.To
	if r.Phase == api.TenantGoingBack {
		wanted = r.From
	}
	if spec.Version != wanted {
		return "spec.version"
	}
	return pinnedBy(spec)
}

// holds reports whether the second step must wait. It also must if the owner has since chosen another image or version,
// because they have not asked for a step that can't be undone. A version that is refused leaves the pods in the first step too.
func (r record) holds(spec api.ControlPlaneSpec) bool {
	return r.inFirstStep() && r.changesMinor() && cluster.MinorOf(spec.Version) != cluster.MinorOf(r.From) &&
		!tenant.ChoosesVersion(spec.Hosted)
}

// isLeftToOwner reports whether the second step waits although the rollout has let go of the control plane.
func (r record) isLeftToOwner(spec api.ControlPlaneSpec) bool {
	return r.holds(spec) && r.overruledBy(spec) != ""
}

// undoes reports whether the pods must become what they were, because the rollout or the owner has gone back.
func (r record) undoes(spec api.ControlPlaneSpec) bool {
	return spec.Version == r.From && pinnedBy(spec) == "" && (r.Phase == api.TenantGoingBack || r.inFirstStep() && r.From != r.To)
}

// AttemptOf returns what a rollout asks of a control plane's pods. It is zero if it asks nothing.
func AttemptOf(plane *api.NacelleControlPlane) tenant.Attempt {
	taken, _ := recordOf(plane) // CheckSecondStep reports the error
	switch {
	case taken.undoes(plane.Spec):
		return tenant.Attempt{ID: taken.ID, Undo: true}
	case taken.inFirstStep() && taken.overruledBy(plane.Spec) == "":
		return tenant.Attempt{ID: taken.ID}
	}
	return tenant.Attempt{}
}

// CheckSecondStep returns an error, with a reason for the Upgrading condition, while a rollout forbids the served version to rise.
func CheckSecondStep(plane *api.NacelleControlPlane) error {
	taken, err := recordOf(plane)
	switch {
	case err != nil:
		return condition.New(api.ReasonWaitingForRollout, "%w to take the second step", err)
	case !taken.holds(plane.Spec):
		return nil
	case taken.isLeftToOwner(plane.Spec):
		return condition.New(api.ReasonWaitingForRollout, "%s was changed before NacelleRollout %s had finished the soak; "+
			"remove the annotation %s to take the second step, or set spec.version to %s to go back",
			taken.overruledBy(plane.Spec), taken.rollout(), annotation, taken.From)
	}
	return condition.New(api.ReasonWaitingForRollout,
		"the second step waits for NacelleRollout %s; to go back, set spec.version to %s", taken.rollout(), taken.From)
}
