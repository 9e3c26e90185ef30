package operator

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/serverstatus"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
)

// setUpdate sets what the pods run, and what they should run. Call it after setUpgrade.
// chosen is the minor version that the pods have been set to serve, or zero.
func (s *statusBuilder) setUpdate(update tenant.Update, chosen cluster.Minor) {
	s.Image, s.WantedImage = cmp.Or(update.Image, s.Image), update.WantedImage
	s.UpdatePending = update.OldTemplate || s.WantedImage != "" && (s.Image != s.WantedImage || update.AppliedImage != s.WantedImage)

	spec := s.plane.Spec
	served := cluster.MinorOf(spec.Hosted.KubernetesVersion + ".0")
	upgrading := meta.FindStatusCondition(s.Conditions, api.Upgrading)
	if served == 0 && (tenant.ChoosesVersion(spec.Hosted) || upgrading.Reason == api.ReasonVersionHeld) {
		served = chosen
	}
	s.WantedVersion = served.ServedBy(spec.Version)
	if s.Image == update.AppliedImage && tenant.Satisfies(s.Version, s.WantedVersion) { // the image may hold a later patch
		s.WantedVersion = s.Version
	}
}

// setServer stores the results of serverstatus.Tracker.Observe.
func (s *statusBuilder) setServer(summary serverstatus.Summary, err error) {
	s.Server = summary.ServerStatus
	switch {
	case err != nil:
		s.setCondition(api.Healthy, metav1.ConditionUnknown, api.ReasonNoReport, serverstatus.Describe(err))
	case summary.Problem != "":
		s.setFromError(api.Healthy, condition.New(api.ReasonUnhealthy, "%s", summary.Problem))
	default:
		s.setFromError(api.Healthy, nil)
	}
}

// setVerification reports a CronJob that can't be applied. That is kept out of Configured, which a NacelleRollout waits for.
func (s *statusBuilder) setVerification(err error) {
	if err == nil {
		meta.RemoveStatusCondition(&s.Conditions, api.VerificationScheduled)
		return
	}
	s.setFromError(api.VerificationScheduled, err)
}
