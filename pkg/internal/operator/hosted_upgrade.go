package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/nacelle-k8s/nacelle/pkg/apis/controlplane/v1alpha1"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/config"
	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/condition"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/rollout"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/cluster"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

// An upgrade to the next minor version has two steps. In the first, the pods get the new image and keep serving the old
// version, so the former image can take over again. In the second, the served version rises.

// upgradeSettings is the parsed spec.hosted.upgrade.
type upgradeSettings struct {
	soak, callWindow time.Duration
	ignored          []string
}

func parseUpgradeSettings(spec api.Upgrade) (upgradeSettings, error) {
	soak, soakErr := config.Duration(0)(cmp.Or(string(spec.Soak), "0"))
	window, windowErr := upgradecheck.ParseCallWindow(cmp.Or(string(spec.APICallWindow), upgradecheck.DefaultCallWindow))
	if err := errors.Join(soakErr, windowErr); err != nil {
		return upgradeSettings{}, condition.New(api.ReasonInvalidSpec, "hosted.upgrade: %w", err)
	}
	return upgradeSettings{soak: soak, callWindow: window, ignored: spec.Ignore}, nil
}

// withUpgrade returns the request with the state of the upgrade that its spec leads to.
func (h hostedBackend) withUpgrade(ctx context.Context, current site, request tenant.Request) (tenant.Request, error) {
	id := identityOrEmpty(ctx, current)
	var err error
	request.Upgrade, err = planUpgrade(request.Spec, upgradeFacts{
		running: current.Running(), applied: current.Upgrade(),
		remembered: id.KubernetesVersion, reported: cluster.MinorOf(h.plane.Status.Version),
		hasData:       id.Initialized || h.plane.wasInitialized(),
		startsRestore: current.StartsRestore(request.Spec),
		wasUpgrading:  meta.IsStatusConditionTrue(h.plane.Status.Conditions, api.Upgrading),
	})
	if err == nil && request.Upgrade.InFirstStep(request.Spec.Version) && current.Exists() &&
		!current.Upgrade().InFirstStep(current.Version()) {
		request.Upgrade.Calls = h.askFormerServer(ctx, current)
	}
	// A replica without data can join at an older version only once the identity has that version. Added any earlier, it would
	// never become ready, and so would keep the others from being replaced.
	cannotJoin := request.Upgrade.InFirstStep(request.Spec.Version) && id.KubernetesVersion == 0
	if wanted := request.Spec.Replicas; cannotJoin && wanted != nil && current.Exists() && current.Replicas() > 0 {
		request.Spec.Replicas = new(min(*wanted, current.Replicas()))
	}
	return request, err
}

// advanceUpgrade begins the soak, or the second step, if it is time to. Call it after the request has been applied, so that the
// pods that it checks are those of the spec. waiting says what the second step is waiting for, with a reason for the condition.
func (h hostedBackend) advanceUpgrade(
	ctx context.Context, current site, request tenant.Request, settings upgradeSettings,
) (waiting, err error) {
	request.Upgrade = current.Upgrade()
	if !request.Upgrade.InFirstStep(request.Spec.Version) {
		return nil, nil
	}
	next := cluster.MinorOf(request.Spec.Version)
	if tenant.ChoosesVersion(request.Spec.Hosted) {
		return condition.New(api.ReasonVersionHeld, "hosted.kubernetesVersion holds the upgrade at Kubernetes %s; "+
			"remove it to go on, or set the former spec.version to go back", request.Upgrade.Served), nil
	}
	if pods := current.State(ctx); pods.RollingOut || pods.Problem != nil {
		return nil, nil //nolint:nilerr // the status already reports the pods
	}
	report, checkErr := h.fetchUpgradeCheck(ctx, current)
	addFormerCalls(&report, request.Upgrade.Calls)
	report.Ignore(settings.ignored, settings.callWindow, time.Now())
	switch {
	case checkErr != nil:
		return condition.New(api.ReasonCheckFailed, "can't check the upgrade to Kubernetes %s: %w", next, checkErr), nil
	case cluster.MinorOf(report.KubernetesVersion) != next:
		return condition.New(api.ReasonCheckFailed,
			"the image holds Kubernetes %s, not %s", report.KubernetesVersion, request.Spec.Version), nil
	case report.Served < next: // otherwise the image is too old to serve any version but its own, and there is nothing to wait for
		if request.Upgrade.ReadyAt.IsZero() {
			request.Upgrade.ReadyAt = time.Now().UTC().Truncate(time.Second)
		}
		waiting = whyNotRaise(report, request.Upgrade.ReadyAt.Add(settings.soak), time.Now(), settings.callWindow)
		// This comes last, so that a rollout can tell from the reason that nothing else holds the second step back.
		waiting = cmp.Or(waiting, rollout.CheckSecondStep(h.plane.NacelleControlPlane))
	}
	if waiting == nil {
		if err := h.plane.checkUnchanged(ctx); err != nil { // the user may just have gone back, and this step can't be undone
			return nil, err
		}
		logging.Log().Info("Raising the served version"+describeShortRecord(report, settings.callWindow, time.Now()),
			"controlPlane", client.ObjectKeyFromObject(h.plane), "version", next.String())
		request.Upgrade = tenant.Upgrade{Served: next}
	}
	if request.Upgrade == current.Upgrade() {
		return waiting, nil
	}
	return waiting, current.Apply(ctx, request)
}

// fetchUpgradeCheck asks the tenant's server. The operator can't judge by itself, because it may embed an older Kubernetes.
func (h hostedBackend) fetchUpgradeCheck(ctx context.Context, current site) (upgradecheck.Report, error) {
	if _, err := h.connect(ctx, current); err != nil {
		return upgradecheck.Report{}, err
	}
	if !h.cached.tenantAPI.isConnected() {
		return upgradecheck.Report{}, errors.New("there is no credential for the API yet")
	}
	return upgradecheck.Fetch(ctx, h.cached.tenantAPI)
}

// whyNotRaise returns nil if the second step may begin. Findings come first, so that an owner can fix them during the soak.
func whyNotRaise(report upgradecheck.Report, soakEnds, now time.Time, callWindow time.Duration) error {
	var ids, messages []string
	for _, finding := range report.Blocking() {
		ids, messages = append(ids, finding.ID), append(messages, finding.Message)
	}
	if len(ids) > 0 { // the IDs come first, because a long message is cut off
		return condition.New(api.ReasonBlocked,
			"Kubernetes %s is not served until these findings are fixed or in hosted.upgrade.ignore: %s. %s",
			report.Next, strings.Join(ids, ", "), strings.Join(messages, ". "))
	}
	if now.Before(soakEnds) {
		return condition.New(api.ReasonSoaking,
			"the new image serves Kubernetes %s until %s; to go back, set the former spec.version before then%s",
			report.Served, soakEnds.UTC().Format(time.RFC3339), describeShortRecord(report, callWindow, now))
	}
	return nil
}

// upgradeProgress is what the status needs to know of an upgrade.
type upgradeProgress struct {
	// version is the one that the pods were rendered for, and state the upgrade that was applied with it.
	version string
	state   tenant.Upgrade
	// waiting is the result of advanceUpgrade, or nil.
	waiting error
}

// describe returns the Upgrading condition, given status.version.
func (p upgradeProgress) describe(reported string, chosenInSpec bool) (isUpgrading bool, reason, message string) {
	image, served := cluster.MinorOf(p.version), cluster.MinorOf(reported)
	switch {
	case p.state.InFirstStep(p.version) && p.waiting != nil:
		return true, condition.Reason(p.waiting, api.ReasonFailed), condition.Message(p.waiting)
	case p.state.InFirstStep(p.version):
		return true, api.ReasonReplacingImage,
			fmt.Sprintf("waiting for all replicas to be ready on the image of %s, still serving Kubernetes %s", p.version, p.state.Served)
	case served != 0 && served < p.state.Served:
		return true, api.ReasonRaisingVersion, fmt.Sprintf("the served version is rising to Kubernetes %s", p.state.Served)
	case served != 0 && served < image && !chosenInSpec:
		return false, api.ReasonVersionHeld, fmt.Sprintf("the control plane remembers Kubernetes %s from hosted.kubernetesVersion "+
			"or from a backup; to raise it, set that field to %s", served, served+1)
	}
	return false, api.ReasonNotUpgrading, ""
}
