package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
	"github.com/nacelle-k8s/nacelle/pkg/internal/operator/tenant"
	"github.com/nacelle-k8s/nacelle/pkg/internal/shared/upgradecheck"
)

// A server of the first release keeps no record of API calls. It has only a metric, which the first step of an upgrade erases.

const formerServerTimeout = 10 * time.Second

// askFormerServer returns the calls that only the running server knows of. A server that doesn't answer must not block a new
// image, which may be what repairs it.
func (h hostedBackend) askFormerServer(ctx context.Context, current site) tenant.FormerCalls {
	ctx, cancel := context.WithTimeout(ctx, formerServerTimeout)
	defer cancel()
	report, err := h.fetchUpgradeCheck(ctx, current)
	if err != nil {
		logging.Log().Info("Can't ask for calls of removed APIs before the upgrade",
			"controlPlane", client.ObjectKeyFromObject(h.plane), "err", err)
	}
	return unrecordedCalls(report, time.Now())
}

// unrecordedCalls returns the findings about APIs that have no time of their last call, and so don't come from a record.
func unrecordedCalls(report upgradecheck.Report, now time.Time) tenant.FormerCalls {
	var ids []string
	for _, finding := range report.Findings {
		if strings.HasPrefix(finding.ID, string(upgradecheck.API)+"/") && finding.LastCall.IsZero() {
			ids = append(ids, finding.ID)
		}
	}
	if len(ids) == 0 {
		return tenant.FormerCalls{}
	}
	return tenant.FormerCalls{Findings: strings.Join(ids, " "), SeenAt: now.UTC().Truncate(time.Second)}
}

// addFormerCalls adds the calls to the new server's report, as if they had been made when the upgrade began.
func addFormerCalls(report *upgradecheck.Report, calls tenant.FormerCalls) {
	for id := range strings.FieldsSeq(calls.Findings) {
		isKnown := func(finding upgradecheck.Finding) bool {
			return finding.ID == id && finding.LastCall.After(calls.SeenAt)
		}
		if !slices.ContainsFunc(report.Findings, isKnown) {
			report.Findings = append(report.Findings, upgradecheck.Finding{ID: id, LastCall: calls.SeenAt, Message: fmt.Sprintf(
				"Kubernetes %s removes this API, which was called before the upgrade began; move its clients to a newer version",
				report.Next)})
		}
	}
}

// describeShortRecord returns the end of a message if calls of APIs are known for less than the window, and otherwise "".
func describeShortRecord(report upgradecheck.Report, callWindow time.Duration, now time.Time) string {
	if now.Sub(report.CallsSince) >= callWindow {
		return ""
	}
	return fmt.Sprintf("; calls of removed APIs have been recorded only since %s, not for the %s of hosted.upgrade.apiCallWindow",
		report.CallsSince.UTC().Format(time.RFC3339), callWindow)
}
